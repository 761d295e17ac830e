// A frame as the console sends it, and its pixels as colours.

export function unpack(bytes) {
  const length = new DataView(bytes).getUint32(0, true);
  const header = JSON.parse(new TextDecoder().decode(new Uint8Array(bytes, 4, length)));
  return { ...header, pixels: new Uint16Array(bytes, 4 + length) };
}

const SATURATED = 0xff0000ff; // Opaque red, as the bytes lie in an ImageData.
const LOG_RANGE = 1000;

// From counts to a brightness between 0 and 1.
export function scale(frame, { log, stretch }) {
  const low = stretch ? frame.dark : 0;
  // Without a least span, a dark frame would be a blizzard of noise.
  const high = stretch ? Math.max(frame.spot.peak, low + frame.full_scale / 200) : frame.full_scale;
  return (counts) => {
    const share = Math.min(Math.max((counts - low) / (high - low), 0), 1);
    return log ? Math.log1p(LOG_RANGE * share) / Math.log1p(LOG_RANGE) : share;
  };
}

export function paint(frame, brightness) {
  const colours = new Uint32Array(frame.full_scale + 1);
  for (let counts = 0; counts <= frame.spot.peak; counts++) {
    colours[counts] = 0xff000000 | (Math.round(255 * brightness(counts)) * 0x010101);
  }
  colours[frame.full_scale] = SATURATED;
  const image = new ImageData(frame.width, frame.height);
  const target = new Uint32Array(image.data.buffer);
  const { pixels } = frame;
  for (let n = 0; n < target.length; n++) target[n] = colours[pixels[n]];
  return image;
}
