// What each of the keyer's actions does. This module holds the state; view.js draws it.

import { Hand } from "./hand.js";
import { Outbox } from "./outbox.js";
import { get, pause, randomKey } from "./server.js";

// How long a piece stays on screen for a reply that might keep it there.
const REPLY_MS = 1000;
const ANSWERS_KEPT = 50;

export class Desk {
  #onChange;
  typed = "";
  // What the server says of the typed code: its bin, place and problems.
  preview = null;
  notice = "";
  // Set to have the typed code selected, so that typing replaces it.
  retype = false;
  // The answer whose piece stays on screen until the server has replied.
  awaited = null;
  // Newest first. A state is saving, saved, undone or refused.
  answers = [];
  savedAt = [];

  constructor(scope, onChange) {
    this.#onChange = onChange;
    this.outbox = new Outbox(scope, onChange);
    this.hand = new Hand(this.outbox, onChange);
    for (const { path, body, reply } of this.outbox.leftovers()) {
      if (path === "api/answer") this.#follow({ ...body, piece: null }, reply);
    }
  }

  get piece() {
    return this.hand.current;
  }

  // The code in the field, if the server has checked it.
  get checked() {
    const { guess, runner_up, keyed } = this.piece;
    if (!this.typed) return keyed ? null : guess;
    return [this.preview, guess, runner_up].find((one) => one?.code === this.typed) ?? null;
  }

  async type(text) {
    const piece = this.piece;
    const code = (this.typed = text);
    if (!piece.lengths.includes(code.length) || this.checked) return;
    const preview = await get(`api/pieces/${piece.id}/check`, { code }).catch(() => null);
    if (piece !== this.piece || code !== this.typed) return;
    this.preview = preview;
    this.#onChange();
  }

  confirm(insist = false) {
    const { checked, typed } = this;
    if (checked) this.#take(checked, insist);
    else if (typed) this.#answer({ code: typed, insist }, insist);
    else if (this.piece.keyed) this.notice = "Press K or M to choose a reading, or type another.";
    else this.notice = "Type the code, or press X if there is none to read.";
  }

  insist() {
    if (this.checked?.problems.length) this.confirm(true);
  }

  runnerUp() {
    if (this.piece.runner_up) this.#take(this.piece.runner_up, false);
    else this.notice = "This piece has no runner-up.";
  }

  keyedReading() {
    if (this.piece.keyed) this.#answer({ code: this.piece.keyed.code, insist: true }, true);
  }

  machineReading() {
    if (this.piece.keyed) this.#answer({ code: this.piece.guess.code, insist: true }, true);
  }

  unreadable() {
    this.#answer({ code: null, insist: false }, true);
  }

  rotate() {
    this.piece.turned = (this.piece.turned + 90) % 360;
  }

  zoom() {
    this.piece.zoom.next();
  }

  skip() {
    this.hand.skip();
    this.#moveOn();
  }

  recallSkipped() {
    this.hand.skipped = [];
    this.hand.refill();
  }

  keepTo(job) {
    const before = this.piece;
    this.hand.keepTo(job);
    this.#refillAfter(before);
  }

  async undo() {
    const answer = this.answers.find(({ state }) => state === "saving" || state === "saved");
    if (!answer) return void (this.notice = "There is nothing to undo.");
    answer.state = "undone";
    const sent = this.outbox.send("api/undo", { desk: this.hand.desk, request: answer.request });
    if (answer.piece) this.hand.putFirst(answer.piece);
    this.#moveOn();
    const reply = await sent;
    if (reply.outcome === "refused") Object.assign(answer, { state: "refused", reply });
    else if (answer.counted) this.savedAt.pop();
    this.#onChange();
  }

  async rejectBlanks() {
    const { desk, job } = this.hand;
    const body = { desk, job, request: randomKey() };
    const replied = this.#follow({ ...body, blanks: true }, this.outbox.send("api/blanks", body));
    this.#dropBlanks();
    await replied;
    // A claim that was already under way may have brought more of them.
    this.#dropBlanks();
    this.#onChange();
  }

  #dropBlanks() {
    const before = this.piece;
    this.hand.pieces = this.hand.pieces.filter((piece) => piece.reason !== "blank");
    this.#refillAfter(before);
  }

  #take(checked, insist) {
    if (insist || !checked.problems.length) return this.#answer({ code: checked.code, insist }, true);
    this.typed = checked.code;
    this.#askAgain();
  }

  // A `certain` answer is one that the server has no ground to hand back, so the next piece can
  // show at once. A blind one never is: it may differ from the machine's.
  async #answer({ code, insist }, certain) {
    const { piece } = this;
    const compared = Boolean(piece.keyed);
    const body = { desk: this.hand.desk, request: randomKey(), turned: piece.turned, code, insist, compared };
    const answer = { ...body, piece };
    const replied = this.#follow(answer, this.outbox.send("api/answer", { ...body, piece: piece.id, seal: piece.seal }));
    if (!certain || (piece.audit && !compared)) {
      this.awaited = answer;
      await Promise.race([replied, pause(REPLY_MS)]);
      this.awaited = null;
      if (answer.state === "returned") return this.#onChange();
    }
    this.hand.drop(piece);
    this.#moveOn();
    this.#onChange();
  }

  async #follow(answer, sent) {
    answer.state = "saving";
    this.answers = [answer, ...this.answers].slice(0, ANSWERS_KEPT);
    const reply = (answer.reply = await sent);
    if (reply.outcome === "saved") this.#saved(answer);
    else if (reply.outcome === "refused" || !answer.piece) this.#refused(answer);
    else this.#handBack(answer);
    if (!this.awaited) this.#onChange();
  }

  #saved(answer) {
    if (answer.state === "saving") answer.state = "saved";
    answer.counted = !answer.blanks;
    if (answer.counted) this.savedAt.push(performance.now());
  }

  #refused(answer) {
    answer.state = "refused";
    this.notice = `Not saved: ${answer.reply.message}`;
  }

  // The server wants the keyer to look again: at a doubted code, or at an audit's two readings.
  #handBack(answer) {
    const { piece, reply } = answer;
    const undone = answer.state === "undone";
    answer.state = "returned";
    this.answers = this.answers.filter((other) => other !== answer);
    if (reply.outcome === "disagrees") Object.assign(piece, { guess: reply.guess, keyed: reply.checked ?? { code: null } });
    if (this.awaited !== answer) {
      if (undone) return;
      piece.returned = `Not saved yet. ${reply.message}`;
      this.hand.putNext(piece);
    } else if (reply.outcome === "disagrees") {
      this.typed = "";
    } else {
      this.preview = reply.checked;
      this.#askAgain();
    }
  }

  #askAgain() {
    this.notice = "Not saved. Type the code again, or press I to insist on this one.";
    this.retype = true;
  }

  // What was typed stays as long as its piece does.
  #refillAfter(before) {
    if (this.piece === before) this.hand.refill();
    else this.#moveOn();
  }

  #moveOn() {
    this.typed = "";
    this.preview = null;
    this.hand.refill();
  }
}
