// Which part of a scan is shown. A part is left, top, right and bottom, as fractions of the scan.

const WHOLE = [0, 0, 1, 1];
const SURVEY_PIXELS = 400;
const FAINTEST_INK = 14;
// Ink that spans less of the page than this is shown on its own at first.
const SMALL_INK = 0.4;
const CLOSE_UP = 0.4;
const ARROWS = ["arrowright", "arrowdown", "arrowleft", "arrowup"];

export class Zoom {
  #parts;

  // The likely code with some paper around it, or null if the piece has no box.
  aroundBox;

  constructor(scan, box, doubt) {
    const centre = box ?? doubt;
    const [left, top, right, bottom] = centre ?? WHOLE;
    const [x, y] = [(left + right) / 2, (top + bottom) / 2];
    const closeUp = around(x, y, CLOSE_UP, Math.max(CLOSE_UP, centre ? 1.3 * (bottom - top) : 0));
    this.aroundBox = box ? around(x, y, 1.2 * (right - left) + 0.02, 1.6 * (bottom - top) + 0.02) : null;
    // A boxed code is enlarged beside the piece, so the piece itself is shown whole.
    this.#parts = [!box && inkedPart(scan), WHOLE, closeUp].filter(Boolean);
  }

  get part() {
    return this.#parts[0];
  }

  get whole() {
    return this.part === WHOLE;
  }

  next() {
    this.#parts.push(this.#parts.shift());
  }

  // Moves the way that an arrow key points on screen. Returns whether `key` did so.
  pan(key, turned) {
    if (this.whole || !ARROWS.includes(key)) return false;
    const angle = ((90 * ARROWS.indexOf(key) - turned) * Math.PI) / 180;
    const [left, top, right, bottom] = this.part;
    const [width, height] = [right - left, bottom - top];
    const x = left + width * (0.5 + Math.cos(angle) / 3);
    const y = top + height * (0.5 + Math.sin(angle) / 3);
    this.#parts[0] = around(x, y, width, height);
    return true;
  }
}

function around(x, y, wide, high) {
  const [width, height] = [Math.min(wide, 1), Math.min(high, 1)];
  const left = Math.max(0, Math.min(x - width / 2, 1 - width));
  const top = Math.max(0, Math.min(y - height / 2, 1 - height));
  return [left, top, left + width, top + height];
}

// A small code on a large page would be too small to read. No ink is ever left out of this part.
function inkedPart(scan) {
  const scale = SURVEY_PIXELS / Math.max(scan.naturalWidth, scan.naturalHeight);
  if (scale >= 1) return null;
  const [width, height] = [scan.naturalWidth, scan.naturalHeight].map((side) => Math.ceil(side * scale));
  const canvas = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
  canvas.imageSmoothingQuality = "high";
  canvas.drawImage(scan, 0, 0, width, height);
  const greys = new Uint8Array(new Uint32Array(canvas.getImageData(0, 0, width, height).data.buffer));
  const paper = greys.toSorted()[greys.length >> 1];
  let [left, top, right, bottom] = [width, height, 0, 0];
  for (let at = 0; at < greys.length; at++) {
    if (Math.abs(greys[at] - paper) < FAINTEST_INK) continue;
    left = Math.min(left, at % width);
    right = Math.max(right, (at % width) + 1);
    top = Math.min(top, Math.floor(at / width));
    bottom = Math.floor(at / width) + 1;
  }
  if (!right || bottom - top > SMALL_INK * height) return null;
  const border = Math.max(bottom - top, 12);
  const [x, y] = [(left + right) / 2 / width, (top + bottom) / 2 / height];
  return around(x, y, (right - left + border) / width, (bottom - top + border) / height);
}
