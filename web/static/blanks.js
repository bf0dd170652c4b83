// The dialog that shows the blank pages, a sheet at a time, and rejects those that it has shown.

import { SEEING_MS } from "./desk.js";
import { post } from "./server.js";
import { counted, element } from "./view.js";

const MOST_SPARED = 1000;

const dialog = element("blanks");
const heading = dialog.querySelector("h1");
const thumbnails = dialog.querySelector(".thumbnails");
const [rejectButton, closeButton] = dialog.querySelectorAll("button");

export class Blanks {
  #desk;
  #spared = [];
  // The pages on show, and how many wait in all. Null while they are being fetched.
  #sheet = null;
  #shownAt = 0;
  #fetches = 0;

  constructor(desk) {
    this.#desk = desk;
    rejectButton.addEventListener("click", (event) => event.detail < 2 && this.#reject(event.timeStamp));
    closeButton.addEventListener("click", () => this.#close());
    thumbnails.addEventListener("change", () => this.#ask());
  }

  get isOpen() {
    return dialog.open;
  }

  // It opens before the pages are in, or an early Enter would confirm the piece behind it.
  open() {
    this.#spared = [];
    dialog.showModal();
    this.#fetch();
  }

  press(event) {
    const step = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key];
    if (step) this.#boxes.at((this.#boxes.indexOf(event.target) + step) % this.#boxes.length)?.focus();
    else if (event.key !== "Enter") return;
    event.preventDefault();
    if (step || event.repeat) return;
    if (event.target === closeButton) this.#close();
    else this.#reject(event.timeStamp);
  }

  get #boxes() {
    return [...thumbnails.querySelectorAll("input")];
  }

  get #chosen() {
    const boxes = this.#boxes;
    return this.#sheet.pieces.filter((_, at) => boxes[at].checked);
  }

  async #fetch(after) {
    const fetch = ++this.#fetches;
    this.#sheet = null;
    heading.textContent = "Fetching the blank pages…";
    heading.focus();
    rejectButton.hidden = true;
    thumbnails.replaceChildren();
    await after;
    const { desk, job } = this.#desk.hand;
    const sheet = await post("api/blanks/list", { desk, job, spared: this.#spared }).catch((error) => ({ error }));
    if (fetch !== this.#fetches) return;
    if (sheet.error) return void (heading.textContent = sheet.error.message);
    this.#sheet = sheet;
    thumbnails.replaceChildren(...sheet.pieces.map(thumbnail));
    this.#shownAt = performance.now();
    this.#ask();
  }

  #ask() {
    const { pieces, count } = this.#sheet;
    const where = this.#desk.hand.job === null ? "all jobs" : "this job";
    const more = count > pieces.length ? ` ${(count - pieces.length).toLocaleString()} more follow.` : "";
    heading.textContent = count
      ? `Reject ${counted(this.#chosen.length, "blank page")} in ${where}?${more}`
      : `No blank pages wait in ${where}.`;
    rejectButton.hidden = !count;
  }

  #reject(at) {
    if (!this.#sheet || at - this.#shownAt < SEEING_MS) return;
    const { pieces, count } = this.#sheet;
    const chosen = this.#chosen;
    const saved = chosen.length && this.#desk.rejectBlanks(chosen);
    const kept = pieces.filter((piece) => !chosen.includes(piece));
    this.#spared = [...this.#spared, ...kept.map(({ id }) => id)].slice(-MOST_SPARED);
    if (count > pieces.length) this.#fetch(saved);
    else this.#close();
  }

  #close() {
    dialog.close();
    this.#desk.showAnew();
    this.#desk.changed();
  }
}

function thumbnail({ id, image }) {
  const label = element("blank-page").content.firstElementChild.cloneNode(true);
  Object.assign(label.querySelector("img"), { src: image, alt: `Piece ${id}`, title: `#${id}` });
  return label;
}
