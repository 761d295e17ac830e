// The Past runs view.

import { action, address, get, post } from "./api.js";
import { byId, el, percent, table, tag } from "./dom.js";

const RESUMABLE = ["stopped", "failed", "killed"];

function row({ name, status, error, simulated, points, accuracy }) {
  if (error) return [name, tag(status), "", "", error, ""];
  const ends = accuracy.length ? [...new Set([Math.min(...accuracy), Math.max(...accuracy)])] : [];
  const report = el("a", { className: "button", href: address("records/report", { name }), target: "_blank", rel: "noopener" }, "Report");
  const resume = async () => {
    await post("run/resume", { name });
    location.hash = "run";
  };
  return [
    name,
    tag(status),
    simulated ? tag("SIMULATED") : "measured",
    points,
    ends.map(percent).join(" to "),
    el("div", { className: "row" }, report, RESUMABLE.includes(status) && el("button", { onclick: action(resume) }, "Resume")),
  ];
}

async function show(skip) {
  const { runs, total } = await get("records/runs", { skip });
  const turn = (text, to) => el("button", { onclick: action(() => show(to)) }, text);
  const listed = el(
    "section",
    { className: "card" },
    total ? table(["Run", "Status", "Bench", "Points", "Accuracy", ""], runs.map(row)) : "There are no runs yet.",
  );
  const pages = el(
    "div",
    { className: "row" },
    skip > 0 && turn("Newest", 0),
    skip + runs.length < total && turn("Older", skip + runs.length),
  );
  byId("past").replaceChildren(listed, pages);
}

export const enter = () => show(0);
