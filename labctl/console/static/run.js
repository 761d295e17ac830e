// The Run view: the queue, and a card for each run that is followed.

import { action, post } from "./api.js";
import { byId, el, onChange, tag } from "./dom.js";
import * as form from "./form.js";
import { RunCard } from "./run-card.js";

const cards = new Map();

export const enter = form.offerProtocols;

const drawQueue = onChange(({ starting, waiting, held, message }) => {
  const button = (text, path, body) => el("button", { onclick: action(() => post(path, body)) }, text);
  const row = (text, ...rest) => el("div", { className: "row" }, el("span", {}, text), ...rest);
  const rows = [
    message && el("pre", { className: "warning" }, message),
    starting && row(starting, tag("starting")),
    ...waiting.map(({ number, title, level }) => row(title, tag(level), button("Remove", "run/remove", { number }))),
    held && row("The queue is held.", button("Go on", "run/go-on")),
  ].filter(Boolean);
  byId("queue").replaceChildren(...rows);
  byId("queue").parentElement.hidden = !rows.length;
});

export function update({ level, queue, runs }) {
  form.update(level, queue.busy);
  drawQueue(queue);
  byId("no-run").hidden = runs.length > 0;
  for (const [name, card] of cards) {
    if (runs.some((run) => run.name === name)) continue;
    card.element.remove();
    cards.delete(name);
  }
  for (const run of runs) {
    if (!cards.has(run.name)) {
      cards.set(run.name, new RunCard(run.name));
      byId("runs").append(cards.get(run.name).element);
    }
    cards.get(run.name).update(run);
  }
}
