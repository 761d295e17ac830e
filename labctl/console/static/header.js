// What is always in view: the level, the beam, the button that blocks it, and questions.

import { action, notify, post } from "./api.js";
import { byId, el, onChange } from "./dom.js";

export const LEVELS = { "dry-run": "dry run", emulate: "emulated devices" };

async function block() {
  notify("Blocking the beam…");
  try {
    notify(await post("block"));
  } catch (error) {
    notify(`THE BLOCK IS NOT CONFIRMED. ${error.message}\nRun \`labctl safe\`, or switch the laser off.`, true);
  }
}

function showBeam({ state, simulated, why }) {
  byId("beam").dataset.state = state;
  byId("beam-state").textContent = `BEAM ${state.toUpperCase()}`;
  byId("beam-why").textContent = why || (simulated ? "simulated" : "real laser");
}

function question({ prompt, key, run }) {
  const text = el("input", { ariaLabel: "Answer, if one is needed" });
  const send = (answer) =>
    run ? post("run/answer", { name: run, question: prompt, text: answer }) : post("answer", { key, text: answer });
  const decline = () => (run ? post("run/stop", { name: run }) : send(null));
  return el(
    "form",
    { className: "question", onsubmit: action(() => send(text.value)) },
    el("span", {}, prompt),
    text,
    el("button", { className: "primary" }, "Done"),
    el("button", { type: "button", onclick: action(decline) }, "Stop"),
  );
}

const showQuestions = onChange((all) => byId("questions").replaceChildren(...all.map(question)));

const showBench = onChange(({ bench, level, flaws }) => {
  const simulated = level !== "real";
  byId("bench").textContent = bench;
  document.title = `${simulated ? "SIMULATED · " : ""}${bench} · labctl`;
  byId("simulated").hidden = !simulated;
  byId("simulated").textContent = `SIMULATED BENCH · ${LEVELS[level]}${flaws === null ? "" : ` · flaws ${flaws}`}`;
});

export function update(status) {
  if (!status) return showBeam({ state: "unknown", why: "the console does not answer" });
  const { bench, level, flaws, beam, align, questions, runs } = status;
  showBench({ bench, level, flaws });
  showBeam(beam);
  byId("block-key").hidden = align.state === "off";
  const asked = runs.filter((run) => run.question !== null);
  showQuestions([...questions, ...asked.map((run) => ({ prompt: run.question, run: run.name }))]);
}

byId("block").onclick = block;
// Only while aligning: at other times a stray key would stop a run of hours.
addEventListener("keydown", (event) => event.key === "Escape" && !byId("block-key").hidden && block(), true);
byId("notice").lastElementChild.onclick = () => notify("");
byId("theme").onclick = () => {
  byId("theme").textContent = document.documentElement.classList.toggle("light") ? "Dark" : "Light";
};
