// One run, to be read from across the room.

import { action, address, getBytes, post } from "./api.js";
import { byId, el, onChange, percent } from "./dom.js";
import { unpack } from "./frame.js";
import { LEVELS } from "./header.js";
import { Viewer } from "./viewer.js";

const ms = (seconds) => `${(1000 * seconds).toFixed(1)} ms`;

export class RunCard {
  constructor(name) {
    this.name = name;
    this.element = byId("run-card").content.firstElementChild.cloneNode(true);
    const parts = [...this.element.querySelectorAll("[data-part]")];
    this.parts = Object.fromEntries(parts.map((part) => [part.dataset.part, part]));
    this.viewer = new Viewer(this.parts.frame);
    this.drawOnChange = onChange((run) => this.draw(run));
    this.shownPoints = 0;
    for (const verb of ["pause", "resume", "stop"]) {
      this.parts[verb].onclick = action(() => post(`run/${verb}`, { name }));
    }
    this.parts.report.href = address("records/report", { name });
  }

  update(run) {
    this.drawOnChange(run);
    if (run.points !== this.shownPoints && !this.isFetching && !document.hidden) this.fetchFrame(run.points);
  }

  draw({ status, asked, accuracy, timing, ...run }) {
    const { parts } = this;
    const isLive = status === "running" || status === "paused";
    const pending = asked.includes("stop") ? "stopping" : asked.length && status === "running" ? "pausing" : null;
    const texts = {
      simulated: `SIMULATED · ${LEVELS[run.level]}`,
      title: run.protocol,
      status: pending ?? status,
      doing: [this.name, `bench ${run.bench}`, run.step, run.activity, run.message].filter(Boolean).join(" · "),
      condition: run.condition,
      accuracy: accuracy ? percent(accuracy.correct / accuracy.count) : "",
      interval: accuracy
        ? `${accuracy.correct} of ${accuracy.count} right, 95% interval ${accuracy.interval.map(percent).join(" to ")}`
        : "",
      points: run.points,
      total: `of ${run.total} points`,
      left: run.left ?? "",
      timing: timing
        ? `Maps every ${ms(timing.mean)} ± ${ms(timing.spread)}, longest ${ms(timing.longest)}, over ${timing.count} changes`
        : "",
    };
    for (const [part, text] of Object.entries(texts)) parts[part].textContent = text;
    parts.status.dataset.status = texts.status;
    parts.simulated.hidden = run.level === "real";
    parts.pause.hidden = status !== "running" || asked.length > 0;
    parts.resume.hidden = isLive ? !asked.includes("pause") : status === "finished";
    parts.accuracy.parentElement.hidden = !accuracy;
    parts.left.parentElement.classList.toggle("absent", !run.left);
    parts.stop.hidden = !isLive;
    Object.assign(parts.bar, { max: run.total || 1, value: run.points });
    parts.confusion.replaceChildren(accuracy?.classes.length ? confusionTable(accuracy) : "");
  }

  async fetchFrame(points) {
    this.isFetching = true;
    try {
      const frame = unpack(await getBytes("run/frame", { name: this.name }));
      this.viewer.show(frame);
      const words = [frame.label && `Shown ${frame.label}`, frame.prediction && `read as ${frame.prediction}`];
      this.parts.read.textContent = [...words, ...frame.flags].filter(Boolean).join(", ");
      this.parts.read.className = frame.flags.length ? "error" : "";
    } catch (error) {
      this.parts.read.textContent = error.message;
    }
    [this.isFetching, this.shownPoints] = [false, points];
  }
}

function confusionTable({ classes, confusion }) {
  const columns = confusion.some((row) => row.at(-1)) ? [...classes, "flagged"] : classes;
  const rows = confusion.map((counts, shown) => {
    const total = counts.reduce((a, b) => a + b) || 1;
    const cells = columns.map((_, read) => {
      const cell = el("td", { className: read === shown ? "right" : "" }, counts[read] || "");
      cell.style.setProperty("--share", Math.sqrt(counts[read] / total));
      return cell;
    });
    return el("tr", {}, el("th", {}, classes[shown]), ...cells);
  });
  const headings = el("tr", {}, el("th"), ...columns.map((name) => el("th", {}, name)));
  return el("table", { className: "confusion" }, el("caption", {}, "Shown (rows) against read (columns)"), headings, ...rows);
}
