// Which part of a scan is shown. A part is left, top, right and bottom, as fractions of the scan.

export const WHOLE = [0, 0, 1, 1];
const SURVEY_PIXELS = 400;
const FAINTEST_INK = 14;
// Ink that spans less of the page than this is shown on its own at first.
const SMALL_INK = 0.4;
const STEP = 2.5;
// The closest view is this many of the scan's pixels wide.
const CLOSEST_SPAN = 160;
const VIEW_RATIO = 1.6;
const ARROWS = { arrowright: [1, 0], arrowdown: [0, 1], arrowleft: [-1, 0], arrowup: [0, -1] };

export class Zoom {
  #width;
  #height;
  #code;
  #showsInk;
  part;
  // The likely code with some paper around it, or null if the piece has no box.
  aroundBox;

  constructor(scan, box, doubt) {
    [this.#width, this.#height] = [scan.naturalWidth || 1, scan.naturalHeight || 1];
    const [left, top, right, bottom] = box ?? doubt ?? WHOLE;
    // A boxed code is enlarged beside the piece, so the piece itself is shown whole.
    const ink = !box && inkedPart(scan);
    this.#code = centreOf(box ?? doubt ?? (ink || WHOLE));
    this.aroundBox = box ? around(...this.#code, 1.2 * (right - left) + 0.02, 1.6 * (bottom - top) + 0.02) : null;
    this.#showsInk = Boolean(ink);
    this.part = ink || WHOLE;
  }

  get whole() {
    return this.part === WHOLE;
  }

  // A step closer, on `point` if one is given. After the closest comes the whole scan.
  next(point) {
    if (this.#showsInk || this.#span <= 1.01 * this.#closest) this.#show(Infinity);
    else this.#show(this.#span / STEP, point ?? (this.whole ? this.#code : centreOf(this.part)));
  }

  back() {
    this.#show(this.#span * STEP, centreOf(this.part));
  }

  // `point` stays where it is on screen.
  magnify(times, point) {
    const span = Math.max(this.#span / times, this.#closest);
    const centre = centreOf(this.part).map((middle, axis) => point[axis] + ((middle - point[axis]) * span) / this.#span);
    this.#show(span, centre);
  }

  // Moves the way that an arrow key points on screen. Returns whether `key` did so.
  pan(key, turned) {
    if (this.whole || !Object.hasOwn(ARROWS, key)) return false;
    const [across, down] = unturned(...ARROWS[key], turned);
    const [left, top, right, bottom] = this.part;
    this.#move((across * (right - left)) / 3, (down * (bottom - top)) / 3);
    return true;
  }

  // Moves by pixels of the screen, on which the whole scan would be `shownWidth` wide.
  drag(across, down, turned, shownWidth) {
    const [x, y] = unturned(across / shownWidth, down / shownWidth, turned);
    if (!this.whole) this.#move(x, (y * this.#width) / this.#height);
  }

  // The width, in the scan's pixels, of a view that holds the part.
  get #span() {
    const [left, top, right, bottom] = this.part;
    return Math.max((right - left) * this.#width, (bottom - top) * this.#height * VIEW_RATIO);
  }

  get #widest() {
    return Math.max(this.#width, this.#height * VIEW_RATIO);
  }

  get #closest() {
    return Math.min(CLOSEST_SPAN, this.#widest / STEP);
  }

  #show(wanted, centre) {
    const span = Math.max(wanted, this.#closest);
    const whole = span >= 0.99 * this.#widest;
    this.part = whole ? WHOLE : around(...centre, span / this.#width, span / VIEW_RATIO / this.#height);
    this.#showsInk = false;
  }

  #move(across, down) {
    const [left, top, right, bottom] = this.part;
    const [x, y] = centreOf(this.part);
    this.part = around(x + across, y + down, right - left, bottom - top);
  }
}

function centreOf([left, top, right, bottom]) {
  return [(left + right) / 2, (top + bottom) / 2];
}

// A direction on screen, as a direction on a scan that is shown turned.
function unturned(across, down, turned) {
  const [cos, sin] = [Math.cos, Math.sin].map((of) => Math.round(of((turned * Math.PI) / 180)));
  return [across * cos + down * sin, down * cos - across * sin];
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
