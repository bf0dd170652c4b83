// Turns keys into actions, and keeps them off pieces that the keyer has not seen.

// Keys this soon after Enter are a typist running on. Later ones may be the same code typed again.
const RUN_ON_MS = 300;

const ACTIONS = {
  enter: "confirm",
  a: "runnerUp",
  "+": "runnerUp",
  s: "skip",
  "/": "skip",
  r: "rotate",
  "*": "rotate",
  z: "zoom",
  x: "unreadable",
  u: "undo",
  i: "insist",
  k: "keyedReading",
  m: "machineReading",
  b: "blanks",
  j: "chooseJob",
  escape: "clear",
};
const ANSWERS = ["confirm", "runnerUp", "unreadable", "keyedReading", "machineReading"];

export class Keyboard {
  #desk;
  #field;
  #pageActions;
  #shown = null;
  #compared = false;
  #shownAt = 0;
  #actedAt = 0;
  // Keys pressed between an answer and the next piece, and the piece that was answered.
  #held = [];
  #answered = null;

  constructor(desk, field, pageActions) {
    this.#desk = desk;
    this.#field = field;
    this.#pageActions = pageActions;
  }

  press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const key = event.key.toLowerCase();
    const { piece } = this.#desk;
    if (piece?.zoom.pan(key, piece.turned)) return event.preventDefault();
    const edits = /^\d$/.test(key) || key === "backspace";
    if (!edits && !(key in ACTIONS)) return;
    if (edits && this.#ready && (key === "backspace" || !event.repeat)) return this.#field.focus();
    event.preventDefault();
    if (event.repeat) return;
    if (this.#between && (edits || this.#desk.awaited || key === "enter")) {
      this.#held.push({ key, at: event.timeStamp, late: event.timeStamp - this.#actedAt > RUN_ON_MS });
    } else if (!edits) {
      this.act(ACTIONS[key], event.timeStamp);
    }
  }

  act(action, at = performance.now()) {
    const desk = this.#desk;
    if (desk.awaited) return;
    desk.notice = "";
    if (action in this.#pageActions) return this.#pageActions[action]();
    if (action === "undo") return desk.undo();
    if (!desk.piece) return action === "confirm" && desk.recallSkipped();
    if (action === "clear") return desk.type("");
    if (ANSWERS.includes(action) && !desk.typed && at <= this.#shownAt) {
      desk.notice = "That key was pressed before this piece showed, so it was not used.";
      return;
    }
    this.#actedAt = at;
    this.#answered = desk.piece;
    desk[action]();
  }

  // Call after every change of state, before drawing it.
  catchUp() {
    this.#noteShown();
    while (this.#held.length && !this.#between) {
      const desk = this.#desk;
      if (!desk.piece && ACTIONS[this.#held[0].key] === "undo") {
        this.#held = [];
        return this.act("undo");
      }
      if (!desk.piece || desk.piece === this.#answered || this.#held.some(({ late }) => late)) {
        const typed = this.#held.map(({ key }) => key).filter((key) => key.length === 1);
        if (typed.length) desk.notice = `You typed ${typed.join("")} before a new piece showed. It was not used.`;
        this.#held = [];
        return;
      }
      const { key, at } = this.#held.shift();
      if (key in ACTIONS) this.act(ACTIONS[key], at);
      else desk.type(key === "backspace" ? desk.typed.slice(0, -1) : desk.typed + key);
      this.#noteShown();
    }
  }

  #noteShown() {
    const { piece } = this.#desk;
    if (piece === this.#shown && Boolean(piece?.keyed) === this.#compared) return;
    this.#shown = piece;
    this.#compared = Boolean(piece?.keyed);
    this.#shownAt = performance.now();
  }

  get #ready() {
    return this.#desk.piece && !this.#desk.awaited;
  }

  get #between() {
    const { awaited, piece, hand } = this.#desk;
    return Boolean(awaited) || (!piece && !hand.exhausted);
  }
}
