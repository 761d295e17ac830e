// What each panel shows, and the test pattern on the chosen one, which the keyboard nudges.

import { action, address, notify, post } from "./api.js";
import { byId, el, onChange, setOptions } from "./dom.js";

const NUDGES = {
  ArrowLeft: ["x", -1], ArrowRight: ["x", 1], ArrowUp: ["y", -1], ArrowDown: ["y", 1],
  "[": ["angle", -1], "]": ["angle", 1], "{": ["angle", -1], "}": ["angle", 1],
};
let descriptions = {};
let panels = [];
let role = null;
// Nudges that come faster than the panel follows are added up.
let nudges = {};
let isNudging = false;

const chosen = () => panels.find((panel) => panel.role === role);
const tidy = (number) => Number(number.toPrecision(9));
const readable = (value) => (/ m$/.test(value) ? `${tidy(parseFloat(value) * 1e6)} um` : (value ?? ""));
const show = (pattern) => post("align/pattern", { role, pattern });

export function offer({ kinds, keys }) {
  descriptions = keys;
  setOptions(byId("pattern-kind"), kinds, "no test pattern");
  drawEditor(chosen());
}

export function update(now) {
  panels = now;
  if (!chosen()) role = (panels.find((panel) => panel.kind === "dmd") ?? panels.at(-1))?.role ?? null;
  drawPanels({ panels, role });
  drawEditorOnChange(chosen());
}

const drawPanels = onChange(() => byId("panels").replaceChildren(...panels.map(panelButton)));

function panelButton(panel) {
  return el(
    "button",
    { ariaPressed: panel.role === role, onclick: () => (role = panel.role) },
    el("img", { src: address("align/panel", { role: panel.role, picture: panel.picture }), alt: "" }),
    el("span", {}, el("strong", {}, panel.role), `${panel.kind.toUpperCase()} · ${panel.shows}`),
  );
}

function drawEditor(panel) {
  const { kind, ...keys } = panel?.pattern ?? {};
  const focused = document.activeElement.name;
  byId("pattern-role").textContent = panel ? `Pattern on ${panel.role}` : "Pattern";
  byId("pattern-kind").value = kind ?? "";
  byId("pattern-keys").replaceChildren(...Object.entries(keys).map(keyField));
  byId("pattern-keys").querySelector(`[name="${CSS.escape(focused)}"]`)?.focus();
  byId("nudging").hidden = !("x" in keys);
}

const drawEditorOnChange = onChange(drawEditor);

function keyField([name, value]) {
  const isSwitch = typeof value === "boolean";
  const input = el("input", isSwitch ? { name, type: "checkbox", checked: value } : { name, value: readable(value) });
  input.onchange = action(() => show({ ...chosen().pattern, [name]: isSwitch ? input.checked : input.value.trim() || null }));
  // Enter hands the keyboard back to the nudges.
  input.onkeydown = (event) => event.key === "Enter" && input.blur();
  return el("label", { title: descriptions[name] ?? "" }, name.replace("_", " "), input);
}

async function sendNudges() {
  isNudging = true;
  try {
    while (Object.keys(nudges).length) {
      const steps = nudges;
      nudges = {};
      await post("align/nudge", { role, ...steps });
    }
  } finally {
    [isNudging, nudges] = [false, {}];
  }
}

addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input:not([type=checkbox]), select");
  if (!NUDGES[event.key] || isTyping || byId("align-view").hidden || byId("nudging").hidden) return;
  event.preventDefault();
  const [key, sign] = NUDGES[event.key];
  nudges[key] = (nudges[key] ?? 0) + sign * (event.shiftKey ? 10 : 1);
  if (!isNudging) action(sendNudges)(event);
});

byId("pattern-kind").onchange = action(async ({ target }) => {
  target.blur();
  try {
    await post("align/kind", { role, kind: target.value || null });
  } catch (error) {
    drawEditor(chosen());
    throw error;
  }
});
byId("save-centre").onclick = action(async () => notify(await post("align/save-centre", { role })));
