// Calls to the server. Every failure becomes an error whose message a user can act on.

export class KeyError extends Error {}

const UNREACHABLE = "The server did not answer. Is veraguard serve still running?";

const unreachable = (error) => {
  throw error.name === "AbortError" ? error : new Error(UNREACHABLE);
};

async function send(route, key, body, signal) {
  if (/[^ -~]/.test(key)) {
    throw new KeyError("An API key has only ASCII letters, digits and signs. This one has other characters.");
  }
  const headers = { "Content-Type": "application/json", ...(key && { "X-Veraguard-Key": key }) };
  const request = { method: body ? "POST" : "GET", headers, signal, body: JSON.stringify(body) };
  const response = await fetch(route, request).catch(unreachable);
  if (response.ok) return response;
  if (response.status === 401) {
    throw new KeyError(key ? "That is not this server's API key." : "Enter this server's API key.");
  }
  const failure = await response.json().catch(() => null);
  throw new Error(`The check failed: ${failure?.error?.message ?? `the server answered ${response.status}`}`);
}

export async function call(route, key, body, signal) {
  return (await send(route, key, body, signal)).json().catch(unreachable);
}

// Passes statements to `onStatements` as they are checked, and returns the report.
export async function checkText(key, request, signal, onStatements) {
  const body = { ...request, action: "flag", statements: true, report: true };
  const response = await send("v1/stream", key, body, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let pending = "";
  for (;;) {
    const { value, done } = await reader.read().catch(unreachable);
    signal.throwIfAborted();
    if (done) throw new Error(UNREACHABLE);
    pending += value;
    if (!value.includes("\n")) continue;
    const lines = pending.split("\n");
    pending = lines.pop();
    const events = lines.map((line) => JSON.parse(line));
    onStatements(events.flatMap((event) => event.statement ?? []));
    const last = events.at(-1);
    if (last.error) throw new Error(`The check failed: ${last.error.message}`);
    if (last.done) return last.report;
  }
}
