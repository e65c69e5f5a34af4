import { element, render, update } from "./markdown.js";

/** One answer on the page, which fills its turn as it comes. It is drawn at most once a frame. */
export class AnswerView {
  #turn;
  #first = 0;
  #pending = false;
  #thoughts = element("div");
  #fold = element("details", [element("summary", ["Reasoning"]), this.#thoughts]);
  #body = element("div", [], { className: "content" });
  #figures = element("p", [], { className: "figures" });
  article = element("article", [this.#fold, this.#body, this.#figures], {
    className: "assistant",
    ariaBusy: "false",
  });

  static emptyTurn() {
    return { role: "assistant", content: "", reasoning: "", tokens: 0, seconds: 0, note: "" };
  }

  constructor(turn) {
    this.#turn = turn;
    this.draw();
  }

  take(chunk) {
    const turn = this.#turn;
    const choice = chunk.choices[0] ?? {};
    const content = choice.delta?.content ?? choice.text ?? "";
    const reasoning = choice.delta?.reasoning_content ?? "";
    if (content || reasoning) {
      this.#first ||= performance.now();
      turn.seconds = (performance.now() - this.#first) / 1000;
      turn.tokens++;
    }
    turn.content += content;
    turn.reasoning += reasoning;
    turn.tokens = chunk.usage?.completion_tokens ?? turn.tokens;
    if (choice.finish_reason === "length") turn.note = "cut short";
    if (!this.#pending) requestAnimationFrame(() => this.draw());
    this.#pending = true;
  }

  draw() {
    const { content, reasoning, tokens, seconds, note } = this.#turn;
    this.#pending = false;
    this.#fold.hidden = !reasoning;
    update(this.#thoughts, [reasoning]);
    update(this.#body, render(content));
    const count = tokens === 1 ? "1 token" : `${tokens} tokens`;
    const speed =
      tokens > 1 && seconds > 0 && `${((tokens - 1) / seconds).toFixed(1)} tokens a second`;
    this.#figures.textContent = [tokens > 0 ? count : "Reading…", speed, note]
      .filter(Boolean)
      .join(" · ");
  }
}
