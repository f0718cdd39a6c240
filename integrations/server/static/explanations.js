// The words that the page has for scores, reasons and drops.

const REASONS = {
  fiction: "Part of a story or a poem, which need not be true.",
  quotation: "Someone else's words, which the writer only reports.",
  hypothetical: "A supposition, or what would follow from one.",
  myth: "A belief that the text presents as a belief, or as false.",
  mistake: "Listed as a mistake, or as something not to do.",
  denial: "It takes back an earlier sentence, which would read as true without it.",
  quiz: "An option in a quiz, where some are meant to be wrong.",
  conversation: "A greeting, an apology or other talk that claims nothing about the world.",
  opinion: "A matter of taste or judgement.",
  specialist: "A technical or encyclopaedic fact, which common sense cannot settle.",
  fragment: "Not a whole claim: a lead-in, a title or a few words.",
  question: "A question claims nothing.",
  heading: "A heading or a label.",
  code: "Code, or the syntax of JSON.",
  table: "A table's layout, or cells that are not sentences.",
  math: "A formula or a calculation.",
  reasoning: "The model's reasoning, which is not part of its answer.",
  tool_call: "A call to a tool, which is meant for a program.",
  markup: "Markup, such as a rule, a tag or an image.",
  not_english: "Only English is checked.",
  too_long: "Too long for the model to read as one sentence.",
  unreadable: "The judging model answered neither yes nor no.",
};

// The mark that a statement gets, and what it means.
const DROPS = {
  leans_on_dropped: ["goes too", "It leans on a dropped sentence, and would mean something else without it."],
  introduces_dropped: ["nothing left", "Everything that it introduced was dropped."],
};

const reasonName = (reason) => reason?.replaceAll("_", " ") ?? "unchecked";
const reasonMeaning = (reason) =>
  Object.hasOwn(REASONS, reason) ? REASONS[reason] : "The guard set it aside without a score.";
const dropWords = (cause) => DROPS[cause] ?? ["dropped", `The cause is ${reasonName(cause)}.`];
const goesAlong = (cause) => cause && cause !== "implausible";

export function verdictOf({ score }, threshold) {
  if (score === null) return "unchecked";
  return score < threshold ? "implausible" : "plausible";
}

export function markOf({ score, reason }, cause) {
  const mark = score?.toFixed(2) ?? reasonName(reason);
  return goesAlong(cause) ? `${mark}, ${dropWords(cause)[0]}` : mark;
}

export function explain(statement, cause, threshold) {
  const { score, reason, decided_by: judge, explanation } = statement;
  const verdict = verdictOf(statement, threshold);
  // Two decimals could round a score up to the threshold that it is below.
  const shown = score?.toFixed(2) === threshold.toFixed(2) ? score : score?.toFixed(2);
  const scored = `${judge ?? "the model"} scored it ${shown}`;
  const opening = {
    unchecked: `Unchecked (${reasonName(reason)}). ${reasonMeaning(reason)}`,
    plausible: `Plausible: ${scored}, which is not below the threshold.`,
    implausible: `Implausible, so it is dropped: ${scored}, which is below the threshold.`,
  }[verdict];
  const along = goesAlong(cause) && `Dropped too. ${dropWords(cause)[1]}`;
  return [opening, explanation && `Its reason: ${explanation}`, along].filter(Boolean).join(" ");
}

// Pairs of a mark and its meaning: the general ones, and those that these statements have.
export function legend(statements, causes, calibrated) {
  const caveat = calibrated ? "" : " This model is not calibrated, so its scores are not probabilities.";
  const reasons = new Set(statements.map((each) => each.reason).filter(Boolean));
  return [
    ["score", `How plausible a sentence is, from 0 (absurd) to 1 (plainly true). One below the threshold is flagged. The model can be wrong either way.${caveat}`],
    ["unchecked", "Not scored, so it may be right or wrong. Its mark gives the reason."],
    ...Array.from(reasons, (reason) => [reasonName(reason), reasonMeaning(reason)]),
    ...Array.from(new Set(Object.values(causes).filter(goesAlong)), dropWords),
  ];
}

export function coverage(statements) {
  const checked = statements.filter((each) => each.score !== null);
  if (!statements.length) return "There are no sentences in this text.";
  if (!checked.length) return "Nothing was checked, so this says nothing about whether the text is right.";
  const size = (some) => some.reduce((sum, each) => sum + each.end - each.start, 0);
  const share = Math.floor((100 * size(checked)) / size(statements)) || "under 1";
  const noun = statements.length === 1 ? "sentence" : "sentences";
  return `Checked ${checked.length} of ${statements.length} ${noun}, ${share}% of the text.`;
}
