// The Align view: the live camera, and the controls of the open bench.

import { action, get, post } from "./api.js";
import { byId, onChange, setOptions } from "./dom.js";
import { unpack } from "./frame.js";
import * as patterns from "./patterns.js";
import { drawProfile } from "./plots.js";
import { resetBest, showFigures } from "./readout.js";
import { Viewer } from "./viewer.js";

const viewer = new Viewer(byId("camera"));
viewer.options.centroid = true;
const RATE_WINDOW_MS = 2000;
let bench = { state: "off" };
let page = null;
let arrivals = [];

export const isLive = () => bench.state === "on";

export async function enter() {
  const choices = await get("align/choices");
  setOptions(byId("masks"), choices.masks, "none");
  byId("masks").value = bench.masks ?? "";
  patterns.offer(choices);
}

// A field follows the bench when its setting changes, and is otherwise the operator's to type in.
const followers = ["exposure", "power", "masks"].map((name) => [
  name,
  onChange((value) => {
    byId(name).value = value ?? "";
    resetBest();
  }),
]);

// What still stands between the operator and light on the camera.
function nextStep() {
  if (!isLive()) return bench.state === "off" ? "Start aligning to see the camera" : "";
  const dark = bench.panels.find((panel) => panel.kind === "dmd" && ["blank", "all-off"].includes(panel.shows));
  if (dark) return `All mirrors of ${dark.role} are off. Choose a pattern for it, such as a spot`;
  if (!bench.power) return "Set a power";
  return bench.open ? "" : "Open the beam";
}

export function update(status) {
  bench = status?.align ?? { state: "off", message: "" };
  page = status?.page;
  byId("controls").disabled = !isLive();
  byId("align-view").classList.toggle("stale", !isLive());
  byId("align-start").hidden = isLive();
  byId("align-start").disabled = bench.state !== "off";
  byId("align-stop").hidden = !isLive();
  byId("align-message").hidden = !bench.message;
  byId("align-message").textContent = bench.message;
  byId("next-step").textContent = status ? nextStep() : "";
  byId("shutter").textContent = bench.open ? "Close beam" : "Open beam";
  byId("crop").textContent = bench.roi ? "Read it all" : "Read this view";
  patterns.update(bench.panels ?? []);
  if (isLive()) for (const [name, follow] of followers) follow(bench[name]);
  else byId("rate").textContent = { off: "Not live", starting: "Opening the bench…", stopping: "Closing…" }[bench.state];
}

export function showFrame(bytes) {
  const [frame, now] = [unpack(bytes), performance.now()];
  viewer.show(frame);
  showFigures(frame);
  arrivals = [...arrivals.filter((time, n) => now - time < RATE_WINDOW_MS || n === arrivals.length - 1), now];
  const rate = (1000 * (arrivals.length - 1)) / (now - arrivals[0]);
  byId("rate").textContent = arrivals.length > 1 ? `${rate.toFixed(1)} frames/s` : "";
}

viewer.onDraw = (x, y) => {
  const { frame, brightness } = viewer;
  const [column, row] = (frame.spot.centroid ?? viewer.centre).map(Math.round);
  const at = (across, down) => brightness(frame.pixels[down * frame.width + across]);
  drawProfile(byId("profile-across"), frame.width, (n) => at(n, row), x, false);
  drawProfile(byId("profile-down"), frame.height, (n) => at(column, n), y, true);
};

function visibleRoi() {
  const { left, top, binning } = viewer.frame;
  const [columns, rows] = viewer.visible.map((span) => span.map((edge) => edge * binning));
  return { left: left + columns[0], top: top + rows[0], width: columns[1] - columns[0], height: rows[1] - rows[0] };
}

function submitting(name, send) {
  byId(`${name}-form`).onsubmit = action(async () => {
    await send(byId(name).value);
    byId(name).blur();
  });
}

for (const name of ["log", "stretch"]) {
  byId(name).onchange = () => {
    viewer.options[name] = byId(name).checked;
    viewer.show();
  };
}
byId("zoom-out").onclick = () => viewer.look(1);
byId("zoom-spot").onclick = () => {
  if (!viewer.frame) return;
  const { spot, width, height } = viewer.frame;
  const span = Math.max(32, ...(spot.widths ?? []).map((side) => 2 * side));
  viewer.look(Math.min(width, height) / span, spot.centroid ?? spot.peak_at);
};
byId("align-start").onclick = action(() => post("align/start"));
byId("align-stop").onclick = action(() => post("align/stop"));
byId("shutter").onclick = action(({ target }) => {
  target.blur(); // A later press of Space or Enter must not open the beam.
  return post("align/shutter", { open: !bench.open, page });
});
byId("crop").onclick = action(() => post("align/roi", { roi: bench.roi || !viewer.frame ? null : visibleRoi() }));
byId("masks").onchange = action(async ({ target }) => {
  const name = target.value || null;
  target.blur();
  target.value = bench.masks ?? "";
  await post("align/masks", { name });
});
submitting("power", (power) => post("align/power", { power }));
submitting("exposure", (exposure) => post("align/exposure", { exposure }));
