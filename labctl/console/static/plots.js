// Small plots on canvases.

// A cleared context that is drawn on in CSS pixels, with the canvas's size in those.
export function surface(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const [across, down] = [width, height].map((side) => Math.round(side * devicePixelRatio));
  if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
  const context = canvas.getContext("2d");
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  context.strokeStyle = context.fillStyle = getComputedStyle(canvas).color;
  return { context, width, height };
}

export function drawHistogram(canvas, counts) {
  const { context, width, height } = surface(canvas);
  const [top, step] = [Math.log1p(Math.max(...counts)), width / counts.length];
  counts.forEach((count, n) => {
    if (n === counts.length - 1) context.fillStyle = "#ff3b30";
    context.fillRect(n * step, height, step - 1, (-height * Math.log1p(count)) / top);
  });
}

// `value(n)` is from 0 to 1, and `place(n)` is where pixel n lies along the canvas.
export function drawProfile(canvas, count, value, place, isVertical) {
  const { context, width, height } = surface(canvas);
  context.lineWidth = 1.5;
  context.beginPath();
  for (let n = 0; n < count; n++) {
    if (isVertical) context.lineTo(1 + value(n) * (width - 2), place(n));
    else context.lineTo(place(n), height - 1 - value(n) * (height - 2));
  }
  context.stroke();
}
