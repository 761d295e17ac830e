// Shows frames with their regions and centroid. The wheel zooms, and dragging pans.

import { paint, scale } from "./frame.js";
import { surface } from "./plots.js";

const MOST_ZOOM = 64;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class Viewer {
  options = { log: false, stretch: true, centroid: false };
  zoom = 1;
  frame = null;
  onDraw = () => {};

  constructor(canvas) {
    this.canvas = canvas;
    this.picture = document.createElement("canvas");
    canvas.addEventListener("wheel", (event) => this.turnWheel(event), { passive: false });
    canvas.onpointermove = ({ buttons, movementX, movementY }) => {
      if (!buttons || !this.frame) return;
      this.look(this.zoom, [this.centre[0] - movementX / this.size, this.centre[1] - movementY / this.size]);
    };
    canvas.ondblclick = () => this.look(1);
    new ResizeObserver(() => this.draw()).observe(canvas);
  }

  show(frame = this.frame) {
    if (!frame) return;
    const isNewShape = frame.width !== this.frame?.width || frame.height !== this.frame?.height;
    this.frame = frame;
    if (isNewShape) Object.assign(this.picture, { width: frame.width, height: frame.height });
    this.brightness = scale(frame, this.options);
    this.picture.getContext("2d").putImageData(paint(frame, this.brightness), 0, 0);
    this.look(isNewShape ? 1 : this.zoom, this.centre);
  }

  // `centre` is a column and a row of the frame.
  look(zoom, centre) {
    if (!this.frame) return;
    this.zoom = clamp(zoom, 1, MOST_ZOOM);
    this.centre = [this.frame.width, this.frame.height].map((side, axis) =>
      this.zoom === 1 ? (side - 1) / 2 : clamp(centre[axis], 0, side - 1),
    );
    this.draw();
  }

  // How large one pixel of the frame is on the screen.
  get size() {
    const { canvas, frame } = this;
    return this.zoom * Math.min(canvas.clientWidth / frame.width, canvas.clientHeight / frame.height);
  }

  // The columns and rows in view, as [first, last + 1] for each.
  get visible() {
    const { canvas, frame } = this;
    return [[canvas.clientWidth, frame.width], [canvas.clientHeight, frame.height]].map(([screen, side], axis) =>
      [-1, 1].map((sign) => clamp(Math.round(this.centre[axis] + 0.5 + (sign * screen) / 2 / this.size), 0, side)),
    );
  }

  turnWheel(event) {
    if (!this.frame) return;
    event.preventDefault();
    const zoom = clamp(this.zoom * (event.deltaY < 0 ? 1.25 : 0.8), 1, MOST_ZOOM);
    const fromMiddle = [event.offsetX - this.canvas.clientWidth / 2, event.offsetY - this.canvas.clientHeight / 2];
    this.look(zoom, this.centre.map((value, axis) => value + (fromMiddle[axis] / this.size) * (1 - this.zoom / zoom)));
  }

  draw() {
    if (!this.frame || !this.canvas.clientWidth) return;
    const { frame, size } = this;
    const { context, width, height } = surface(this.canvas);
    const x = (column) => width / 2 + (column - this.centre[0]) * size;
    const y = (row) => height / 2 + (row - this.centre[1]) * size;
    context.imageSmoothingEnabled = size < 1;
    context.drawImage(this.picture, x(-0.5), y(-0.5), frame.width * size, frame.height * size);
    context.lineWidth = 1;
    context.strokeStyle = "#555";
    context.strokeRect(x(-0.5), y(-0.5), frame.width * size, frame.height * size);
    context.font = "bold 14px system-ui, sans-serif";
    context.lineWidth = 1.5;
    for (const { label, corners } of frame.regions) {
      context.strokeStyle = context.fillStyle = label === frame.prediction ? "#ffc53d" : "#4fd6e8";
      context.beginPath();
      for (const [column, row] of corners) context.lineTo(x(column), y(row));
      context.closePath();
      context.stroke();
      context.strokeStyle = "#000";
      context.strokeText(label, x(corners[0][0]), y(corners[0][1]) - 4);
      context.fillText(label, x(corners[0][0]), y(corners[0][1]) - 4);
    }
    if (this.options.centroid && frame.spot.centroid) drawCross(context, x(frame.spot.centroid[0]), y(frame.spot.centroid[1]));
    this.onDraw(x, y);
  }
}

// Its middle is left open, so that it never hides the spot.
function drawCross(context, x, y) {
  context.strokeStyle = "#7dff8a";
  context.beginPath();
  for (const [across, down] of [[1, 0], [-1, 0], [0, 1], [0, -1]]) {
    context.moveTo(x + 10 * across, y + 10 * down);
    context.lineTo(x + 28 * across, y + 28 * down);
  }
  context.stroke();
}
