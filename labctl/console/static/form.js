// Chooses a protocol, edits its parameters, and checks or queues it.

import { action, get, post } from "./api.js";
import { byId, el, setOptions } from "./dom.js";

let inputs = [];
let loaded = null;
let edits = 0;

export async function offerProtocols() {
  setOptions(byId("protocol"), await get("run/protocols"));
  if (loaded !== byId("protocol").value) await loadForm();
}

export function update(level, isBusy) {
  byId("dry-run").hidden = level === "dry-run";
  const words = { real: "", emulate: " (emulated)", "dry-run": " (dry run)" }[level];
  byId("start").textContent = `${isBusy ? "Add to queue" : "Run"}${words}`;
}

async function loadForm() {
  const name = byId("protocol").value;
  [inputs, loaded] = [[], null];
  for (const id of ["fields", "description"]) byId(id).replaceChildren();
  forgetEstimate();
  const { description, fields } = await get("run/form", { name });
  if (name !== byId("protocol").value) return;
  byId("description").textContent = description;
  byId("fields").replaceChildren(...fields.map(field));
  [inputs, loaded] = [[...byId("fields").querySelectorAll("input")], name];
}

function field({ name, default: defaultValue, where, description, hint, choices }, n) {
  const input = el("input", { name, defaultValue, autocomplete: "off", spellcheck: false });
  input.setAttribute("list", `choices-${n}`);
  input.oninput = () => {
    input.classList.toggle("changed", input.value !== defaultValue);
    forgetEstimate();
  };
  const options = el("datalist", { id: `choices-${n}` }, ...choices.map((choice) => new Option(choice)));
  const help = [description, hint && `(${hint})`].filter(Boolean).join(" ");
  return el("label", { className: "field", title: where }, name, input, options, el("small", {}, help));
}

function order(dryRun) {
  const changed = inputs.filter((input) => input.value !== input.defaultValue);
  const values = Object.fromEntries(changed.map((input) => [input.name, input.value]));
  return { name: byId("protocol").value, values, dry_run: dryRun };
}

function showEstimate(text, className = "") {
  Object.assign(byId("estimate"), { textContent: text, className, hidden: !text });
}

function forgetEstimate() {
  edits++;
  showEstimate("");
}

async function check() {
  const asked = ++edits;
  showEstimate("Checking…", "faint");
  const answer = await post("run/check", order(false)).then((text) => [text], (error) => [error.message, "error"]);
  if (asked === edits) showEstimate(...answer);
}

byId("protocol").onchange = action(loadForm);
byId("run-form").onsubmit = action(check);
byId("dry-run").onclick = action(() => post("run/add", order(true)));
byId("start").onclick = action(() => post("run/add", order(false)));
