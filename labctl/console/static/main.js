// Joins the views to the link, and shows the view that the address names.

import * as align from "./align.js";
import { action } from "./api.js";
import * as calibrations from "./calibrations.js";
import { byId } from "./dom.js";
import * as header from "./header.js";
import { Link } from "./link.js";
import * as past from "./past.js";
import * as run from "./run.js";

const views = { align, run, calibrations, past };
let shown;

function navigate() {
  const name = location.hash.slice(1);
  shown = Object.hasOwn(views, name) ? name : "align";
  for (const key in views) byId(`${key}-view`).hidden = key !== shown;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${shown}`;
  action(views[shown].enter)();
}

function keepFramesComing() {
  if (shown === "align" && !document.hidden && align.isLive()) link.askForFrame();
}

const link = new Link(
  (status) => {
    header.update(status);
    align.update(status);
    if (status && shown === "run") run.update(status);
    keepFramesComing();
  },
  (bytes) => {
    keepFramesComing();
    align.showFrame(bytes);
  },
);

addEventListener("hashchange", navigate);
addEventListener("pagehide", () => link.socket.close());
navigate();
