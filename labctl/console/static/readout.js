// The one large figure to maximise, with its best so far, and the small figures under it.

import { byId, onChange, percent, setOptions } from "./dom.js";
import { drawHistogram } from "./plots.js";

const counts = new Intl.NumberFormat("en", { notation: "compact", minimumSignificantDigits: 4, maximumSignificantDigits: 4 });
const sum = (values) => values.reduce((a, b) => a + b, 0);
let figures = {};
let best = 0;

const offerFigures = onChange((labels) => {
  const inRegion = (label) => (frame) => sum(frame.powers.filter((_, n) => frame.regions[n].label === label));
  figures = {
    "Brightest pixel": ({ spot, dark }) => spot.peak - dark,
    "Total light": ({ spot, dark, pixels }) => spot.sum - dark * pixels.length,
    ...(labels.length ? { "Light in all regions": ({ powers }) => sum(powers) } : {}),
    ...Object.fromEntries(labels.map((label) => [`Light in region ${label}`, inRegion(label)])),
  };
  setOptions(byId("figure"), Object.keys(figures));
  resetBest();
});

export function resetBest() {
  best = 0;
}

export function showFigures(frame) {
  offerFigures(frame.regions.map((region) => region.label));
  drawHistogram(byId("histogram"), frame.histogram);
  const { spot, left, top, binning } = frame;
  const value = figures[byId("figure").value](frame);
  best = Math.max(best, value);
  const share = best > 0 ? Math.max(value, 0) / best : 0;
  byId("figure-value").textContent = Math.abs(value) < 1e5 ? value.toFixed(0) : counts.format(value);
  byId("figure-value").classList.toggle("error", spot.saturated > 0);
  byId("figure-meter").value = share;
  byId("figure-best").textContent = `counts above dark, ${percent(share)} of the best`;
  byId("saturated").hidden = !spot.saturated;
  byId("saturated").textContent = `SATURATED · ${Math.round(spot.saturated * frame.pixels.length)} px`;
  let [where, size] = ["No spot", ""];
  if (spot.centroid) {
    const [x, y] = spot.centroid.map((at, axis) => ([left, top][axis] + (at + 0.5) * binning - 0.5).toFixed(1));
    where = `Centroid (${x}, ${y}) on the sensor`;
    size = `, widths ${spot.widths.map((side) => (side * binning).toFixed(0)).join(" × ")} px`;
  }
  byId("spot").textContent = `${where}\nPeak at ${percent(spot.fill)}${size}`;
}

byId("figure").onchange = byId("figure-reset").onclick = resetBest;
offerFigures([]);
