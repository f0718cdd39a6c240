// Draws one text's statements, with their counts and explanations.
import { byId, element } from "./dom.js";
import { explain, legend, markOf, verdictOf } from "./explanations.js";

export class Sentences {
  statements = [];
  #spans = [];
  #causes = {};
  #selected = -1;
  #source;
  #threshold;
  #calibrated;

  constructor(text, threshold, calibrated) {
    // Spans count code points, and JavaScript's own indices count UTF-16 units.
    this.#source = Array.from(text);
    this.#threshold = threshold;
    this.#calibrated = calibrated;
    byId("sentences").replaceChildren();
    this.#describe();
  }

  get progress() {
    return this.#end / (this.#source.length || 1);
  }

  get #end() {
    return this.statements.at(-1)?.end ?? 0;
  }

  add(statements) {
    const drawn = document.createDocumentFragment();
    for (const statement of statements) {
      const index = this.statements.length;
      const span = element("span", { onclick: () => this.#select(index) }, statement.text);
      drawn.append(this.#source.slice(this.#end, statement.start).join(""), span);
      this.statements.push(statement);
      this.#spans.push(span);
      this.#mark(index);
    }
    byId("sentences").append(drawn);
    this.#describe();
  }

  // The report has the last word, since a later sentence can take an earlier one back.
  finish(report) {
    this.add(report.statements.slice(this.statements.length));
    this.statements = report.statements;
    byId("sentences").append(this.#source.slice(this.#end).join(""));
    this.redraw(this.#threshold);
  }

  // `causes` says, by start, why each dropped statement goes.
  redraw(threshold, causes = this.#causes) {
    this.#threshold = threshold;
    this.#causes = causes;
    this.statements.forEach((_, index) => this.#mark(index));
    this.#describe();
  }

  get flagged() {
    return this.#flags().map((index) => this.statements[index]);
  }

  jumpToFlag(step) {
    const flags = this.#flags();
    const next = flags.find((index) => index > this.#selected) ?? flags[0];
    const previous = flags.findLast((index) => index < this.#selected) ?? flags.at(-1);
    this.#select(step > 0 ? next : previous);
  }

  move(step) {
    this.#select(this.#selected + step);
  }

  #flags() {
    const isFlagged = (each) => verdictOf(each, this.#threshold) === "implausible";
    return this.statements.flatMap((each, index) => (isFlagged(each) ? index : []));
  }

  #select(index) {
    if (!this.#spans[index]) return;
    this.#spans[this.#selected]?.removeAttribute("aria-current");
    this.#selected = index;
    this.#spans[index].ariaCurrent = "true";
    this.#describe();
    byId("detail").scrollIntoView({ block: "nearest" });
    this.#spans[index].scrollIntoView({ block: "nearest" });
  }

  #explain(index) {
    const statement = this.statements[index];
    return explain(statement, this.#causes[statement.start], this.#threshold);
  }

  #mark(index) {
    const [statement, span] = [this.statements[index], this.#spans[index]];
    const cause = this.#causes[statement.start];
    span.className = verdictOf(statement, this.#threshold);
    span.title = this.#explain(index);
    // A style draws the note, so that it is not copied with the text.
    const note = markOf(statement, cause);
    Object.assign(span.dataset, { note, reason: statement.reason ?? "", dropped: cause ?? "" });
  }

  #describe() {
    const counts = { implausible: 0, plausible: 0, unchecked: 0 };
    for (const each of this.statements) counts[verdictOf(each, this.#threshold)] += 1;
    const chip = ([className, count]) => element("span", { className }, `${count} ${className}`);
    byId("summary").replaceChildren(...(this.statements.length ? Object.entries(counts).map(chip) : []));
    byId("overview").hidden = !this.statements.length;
    byId("jumps").hidden = !counts.implausible;

    const flag = this.#flags().indexOf(this.#selected) + 1;
    const place = flag ? `Flag ${flag} of ${counts.implausible}. ` : "";
    const hint = this.statements.length ? "Select a sentence to see why it has its mark." : "";
    const detail = this.#selected < 0 ? hint : place + this.#explain(this.#selected);
    // A screen reader would read it out again each time that it is set.
    if (byId("detail").textContent !== detail) byId("detail").textContent = detail;

    const entries = legend(this.statements, this.#causes, this.#calibrated);
    byId("legend").replaceChildren(
      ...entries.flatMap(([mark, meaning]) => [element("dt", {}, mark), element("dd", {}, meaning)]),
    );
  }
}
