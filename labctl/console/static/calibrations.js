// The Calibrations view.

import { address, get } from "./api.js";
import { byId, el, table, tag } from "./dom.js";

const number = (value) => (typeof value === "number" ? Number(value.toPrecision(4)) : value);
const written = (value) => (value instanceof Object ? JSON.stringify(value, (_, part) => number(part)) : number(value));

function details({ name, version, reason, plot, summary }) {
  const checks = (summary.checks ?? []).map(
    ({ what, value, limit, unit }) => `${what}: ${number(value) ?? "unknown"} ${unit} (limit ${`${number(limit)} ${unit}`.trim()})`,
  );
  const figures = Object.entries(summary.figures ?? {}).map(([key, value]) => `${key}: ${written(value)}`);
  const picture = plot && el("img", { className: "plot", loading: "lazy", alt: `Plot of ${name}`, src: address("records/plot", { name, version }) });
  return el(
    "div",
    {},
    el("div", { className: "warning" }, reason),
    ...checks.map((text) => el("div", {}, text)),
    (plot || figures.length > 0) &&
      el("details", {}, el("summary", {}, plot ? "Plot and figures" : "Figures"), picture, el("pre", { className: "faint" }, figures.join("\n"))),
  );
}

export async function enter() {
  const rows = (await get("records/calibrations")).map((entry) => [
    entry.name,
    tag(entry.verdict),
    entry.version ? `${entry.version} of ${Math.max(...entry.versions)}` : "",
    entry.age,
    details(entry),
  ]);
  const advice = el("p", { className: "faint" }, "In a terminal, labctl calibrate measures what is missing or stale.");
  const listed = table(["Calibration", "Verdict", "Version", "Age", "Checks"], rows);
  byId("calibrations").replaceChildren(el("section", { className: "card" }, listed, advice));
}
