const byId = (id) => document.getElementById(id);

let report = null;
let checking = null;
let previewing = null;
let previewed = null;
let threshold = Number(byId("threshold").value);

async function call(route, body, signal) {
  const headers = { "Content-Type": "application/json" };
  const key = byId("key").value.trim();
  if (key) headers.Authorization = `Bearer ${key}`;
  const method = body ? "POST" : "GET";
  const response = await fetch(route, { method, headers, signal, body: JSON.stringify(body) });
  if (response.status === 401) {
    byId("key-row").hidden = false;
    throw new Error(key ? "That is not this server's API key." : "Enter this server's API key.");
  }
  if (response.ok) return response.json();
  const failure = await response.json().catch(() => null);
  throw new Error(failure?.error?.message ?? `The server answered ${response.status}.`);
}

function showError(error) {
  if (error?.name === "AbortError") return;
  byId("error").textContent = error?.message ?? "";
  byId("error").hidden = !error;
}

function verdictOf({ score }) {
  if (score === null) return "unchecked";
  return score < threshold ? "implausible" : "plausible";
}

function element(tag, className, text) {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

function drawSentences() {
  // Spans count code points, and JavaScript's own indices count UTF-16 units.
  const source = Array.from(report.source);
  const drawn = document.createDocumentFragment();
  let position = 0;
  for (const { text, start, end, score, reason } of report.statements) {
    const note = score?.toFixed(2) ?? reason?.replaceAll("_", " ") ?? "unchecked";
    const sentence = element("span", "", text);
    // A style draws the note, so that it is not copied with the text.
    Object.assign(sentence.dataset, { note, reason: reason ?? "" });
    sentence.title = score === null ? `unchecked: ${note}` : `score ${score}`;
    drawn.append(source.slice(position, start).join(""), sentence);
    position = end;
  }
  drawn.append(source.slice(position).join(""));
  byId("sentences").replaceChildren(drawn);
}

function colourSentences() {
  const counts = { implausible: 0, plausible: 0, unchecked: 0 };
  const drawn = Array.from(byId("sentences").children);
  report.statements.forEach((statement, index) => {
    drawn[index].className = verdictOf(statement);
    counts[verdictOf(statement)] += 1;
  });
  byId("summary").replaceChildren(
    ...Object.entries(counts).map(([name, count]) => element("span", name, `${count} ${name}`)),
  );
}

// The server makes the preview, since a drop also mends lists, quotes and emphasis.
async function drawPreview() {
  const dropped = report.statements.filter((each) => verdictOf(each) === "implausible");
  if (previewed === dropped.length) return;
  previewed = dropped.length;
  previewing?.abort();
  const own = (previewing = new AbortController());
  const preview = byId("preview");
  preview.ariaBusy = "true";
  try {
    const body = { text: report.source, starts: dropped.map((each) => each.start) };
    preview.textContent = (await call("v1/drop", body, own.signal)).text;
    preview.ariaBusy = "false";
  } catch (error) {
    if (previewing === own) previewed = null;
    showError(error);
  }
}

function setThreshold(value) {
  threshold = byId("threshold").value = value;
  byId("threshold-value").value = value.toFixed(2);
  if (!report) return;
  colourSentences();
  drawPreview();
}

async function check(event) {
  event.preventDefault();
  checking?.abort();
  const own = (checking = new AbortController());
  showError(null);
  byId("results").ariaBusy = "true";
  byId("check").textContent = "Checking…";
  try {
    await loadSettings();
    const [text, context] = [byId("text").value, byId("context").value];
    const body = { text, context, action: "flag", scope: byId("scope").checked };
    report = await call("v1/check", body, own.signal);
    previewed = null;
    drawSentences();
    setThreshold(threshold);
    byId("results").classList.remove("stale");
  } catch (error) {
    showError(error);
  }
  if (checking !== own) return;
  byId("results").ariaBusy = "false";
  byId("check").textContent = "Check";
}

async function loadSettings() {
  if (byId("model").textContent) return;
  const info = await call("v1/info");
  byId("model").textContent = `model: ${info.model}`;
  byId("scope").checked = info.scope;
  setThreshold(info.threshold);
}

byId("form").addEventListener("submit", check);
byId("form").addEventListener("input", () => byId("results").classList.toggle("stale", !!report));
byId("form").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) byId("form").requestSubmit();
});
byId("threshold").addEventListener("input", (event) => setThreshold(Number(event.target.value)));
loadSettings().catch(showError);
