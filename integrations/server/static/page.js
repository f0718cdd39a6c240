// Ties the form to the results, which only ever show the text that is in the form.
import { KeyError, call, checkText } from "./api.js";
import { byId, element } from "./dom.js";
import { coverage } from "./explanations.js";
import { SAMPLES } from "./samples.js";
import { Sentences } from "./sentences.js";

const touched = new Set(); // Settings that the user chose, which the server's must not replace.
let threshold = Number(byId("threshold").value);
let calibrated = true;
let sentences = new Sentences("", threshold, calibrated);
let checkedText = null; // The text whose check has finished.
let checking = null;
let previewing = null;

const key = () => byId("key").value.trim();

function setStatus(status) {
  byId("status").textContent = status;
}

function showError(error) {
  byId("error").textContent = error?.message ?? "";
  byId("error").hidden = !error;
  if (error instanceof KeyError) {
    byId("key-row").hidden = false;
    byId("key").focus();
  }
  if (error) byId("error").scrollIntoView({ block: "nearest" });
}

// `null` means that there is no cleaned text to show or copy.
function showPreview(text) {
  byId("preview").textContent = text ?? "";
  byId("preview").placeholder = text === "" ? "Nothing is left." : "The text without its flagged sentences will appear here.";
  byId("copy").disabled = !text;
  byId("copied").textContent = "";
}

function setRunning(controller) {
  checking?.abort();
  checking = controller;
  byId("running").hidden = !controller;
  byId("results").ariaBusy = String(Boolean(controller));
}

function clearResults(status) {
  setRunning(null);
  previewing?.abort();
  checkedText = null;
  sentences = new Sentences("", threshold, calibrated);
  showPreview(null);
  setStatus(status);
}

function stopEarly() {
  setRunning(null);
  const done = `Stopped after ${Math.floor(100 * sentences.progress)}% of the text. The rest was not checked.`;
  setStatus(sentences.statements.length ? done : "Stopped. Nothing was checked.");
}

// The server makes the preview, since a drop also mends lists and takes along what leans on it.
async function drawPreview() {
  previewing?.abort();
  const { signal } = (previewing = new AbortController());
  byId("preview").ariaBusy = "true";
  byId("copy").disabled = true;
  sentences.redraw(threshold, {});
  try {
    const body = { text: checkedText, starts: sentences.flagged.map((each) => each.start), explain: true };
    const dropped = await call("v1/drop", key(), body, signal);
    signal.throwIfAborted();
    sentences.redraw(threshold, dropped.dropped_because);
    showPreview(dropped.text);
    showError(null);
  } catch (error) {
    if (!signal.aborted) {
      showPreview(null);
      showError(error);
    }
  }
  if (previewing.signal === signal) byId("preview").ariaBusy = "false";
}

function setThreshold(value) {
  const flags = sentences.flagged.length;
  threshold = byId("threshold").value = value;
  byId("threshold-value").value = value.toFixed(2);
  sentences.redraw(threshold);
  if (checkedText !== null && (flags !== sentences.flagged.length || byId("copy").disabled)) drawPreview();
}

async function loadSettings(signal) {
  const info = await call("v1/info", key(), undefined, signal);
  byId("model").textContent = `model: ${info.model}`;
  calibrated = info.calibrated;
  if (!touched.has("scope")) byId("scope").checked = info.scope;
  if (!touched.has("threshold")) setThreshold(info.threshold);
}

async function check(event) {
  event.preventDefault();
  showError(null);
  clearResults("Checking… The first check waits for the model to load.");
  setRunning(new AbortController());
  const { signal } = checking;
  byId("progress").removeAttribute("value");
  // In one column, the results start below the form.
  if (byId("results").offsetTop > byId("form").offsetTop || byId("results").getBoundingClientRect().top < 0) {
    byId("results").scrollIntoView();
  }
  try {
    await loadSettings(signal);
    signal.throwIfAborted();
    const [text, context, scope] = [byId("text").value, byId("context").value, byId("scope").checked];
    sentences = new Sentences(text, threshold, calibrated);
    const report = await checkText(key(), { text, context, scope, threshold }, signal, (statements) => {
      sentences.add(statements);
      byId("progress").value = sentences.progress;
      if (byId("status").textContent !== "Checking…") setStatus("Checking…");
    });
    sentences.finish(report);
    checkedText = text;
    setRunning(null);
    setStatus(coverage(report.statements));
    drawPreview();
  } catch (error) {
    if (signal.aborted) return;
    stopEarly();
    showError(error);
  }
}

async function copy() {
  let copied = true;
  try {
    await navigator.clipboard.writeText(byId("preview").value);
  } catch {
    // Over plain HTTP from another machine, a page has no `navigator.clipboard`.
    byId("preview").select();
    copied = document.execCommand("copy");
  }
  byId("copied").textContent = copied ? "Copied" : "Selected; press Ctrl+C";
}

for (const { name, context, text } of SAMPLES) {
  const onclick = () => {
    byId("context").value = context;
    byId("text").value = text;
    byId("form").requestSubmit();
  };
  byId("samples").append(element("button", { type: "button", onclick }, name));
}

document.addEventListener("input", ({ target }) => {
  touched.add(target.id);
  if (target.id === "threshold") setThreshold(Number(target.value));
  else if (target.id !== "key" && (checking || checkedText !== null || sentences.statements.length)) {
    clearResults("You changed the input. Check again to see its results.");
  }
});
byId("form").addEventListener("submit", check);
byId("form").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  byId("form").requestSubmit();
});
byId("sentences").addEventListener("keydown", (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (step && !event.shiftKey && !event.altKey) sentences.move(step);
});
byId("cancel").addEventListener("click", stopEarly);
byId("previous").addEventListener("click", () => sentences.jumpToFlag(-1));
byId("next").addEventListener("click", () => sentences.jumpToFlag(1));
byId("copy").addEventListener("click", copy);

showPreview(null);
loadSettings().catch((error) => {
  if (error instanceof KeyError) byId("key-row").hidden = false;
  else showError(error);
});
