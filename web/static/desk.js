// The keying page's one state machine: what each action does, and when it does nothing.
//
// The desk is without a piece, showing one, or waiting briefly for the server. Only a piece that
// is showing can be answered. keyboard.js names the actions, and view.js draws the state.

import { flip, Hand, loadPiece } from "./hand.js";
import { Outbox } from "./outbox.js";
import { get, pause, randomKey } from "./server.js";

// Nobody reads a code and reacts sooner, and the second press of a double one comes sooner.
export const SEEING_MS = 250;
// Keys that follow an unused digit this closely belong to the same code.
const SAME_CODE_MS = 500;
// How long the desk waits for a reply that decides what to show.
const REPLY_MS = 1000;
// An undo is rare, and worth a longer wait to get right.
const UNDO_MS = 5000;
const ANSWERS_KEPT = 50;
export const ANSWERS = ["confirm", "insist", "runnerUp", "unreadable", "keyedReading", "machineReading"];

export class Desk {
  #onChange;
  #steps = 0;
  #lastStep = Promise.resolve();
  #shown = {};
  // The digits of a code that was begun before its piece showed.
  #unused = { digits: "", at: 0 };
  // The requests that U has found it cannot undo.
  #passedOver = [];
  notice = "";
  // Set to have the typed code selected, so that typing replaces it.
  retype = false;
  // Newest first. A state is saving, saved, undone, refused, doubted (not saved, and its piece is
  // in hand again) or differs (an audit's blind answer, which is saved and needs a second).
  answers = [];
  savedAt = [];

  constructor(scope, onChange) {
    this.#onChange = onChange;
    this.outbox = new Outbox(scope, () => this.changed());
    this.hand = new Hand(this.outbox, () => this.changed());
    for (const { path, body, slot } of this.outbox.leftovers()) {
      const { request, code, pieces } = body;
      if (path === "api/undo") this.outbox.send(path, { ...body, desk: this.hand.desk }, () => {}, slot);
      else this.#send(path, body, { request, code, blanks: Boolean(pieces) }, slot);
    }
  }

  get piece() {
    return this.hand.current;
  }

  get waiting() {
    return this.#steps > 0;
  }

  // The code in the field, if the server has checked it.
  get checked() {
    const { typed, preview, guess, runner_up, keyed } = this.piece;
    if (!typed) return keyed ? null : guess;
    return [preview, guess, runner_up].find((one) => one?.code === typed) ?? null;
  }

  // Call after every change of state.
  changed() {
    const { piece } = this;
    if (piece !== this.#shown.piece || piece?.keyed !== this.#shown.keyed) this.showAnew();
    this.#onChange();
  }

  showAnew() {
    const { piece } = this;
    this.#shown = { piece, keyed: piece?.keyed, at: performance.now(), typedOn: false };
    this.retype = Boolean(piece?.typed);
  }

  // `at` is when the key went down, which on a busy machine is well before now.
  act(action, at) {
    const runsOn = this.#continuesUnusedCode(at);
    this.#unused.digits = "";
    if (runsOn && action === "confirm") return;
    if (action === "undo") return this.#step(() => this.#undo());
    if (this.waiting) return;
    this.notice = "";
    if (!this.piece) return action === "confirm" && this.hand.recallSkipped();
    if (ANSWERS.includes(action) && !this.#hasSeen(action, at)) {
      this.notice = "That key came too soon after this piece showed, so it was not used.";
    } else {
      this.#actions[action](this.piece);
    }
  }

  // Whether a digit or Backspace may go into the field.
  takesKey(key, at) {
    const runsOn = this.#continuesUnusedCode(at);
    if (this.piece && !this.waiting && at > this.#shown.at && !runsOn) return true;
    if (key === "backspace") return false;
    this.#unused = { digits: (runsOn ? this.#unused.digits : "") + key, at };
    this.notice = `You typed ${this.#unused.digits} before a new piece showed. It was not used.`;
    return false;
  }

  async type(code) {
    const { piece } = this;
    if (!piece || this.waiting) return;
    this.notice = "";
    piece.typed = code;
    this.#shown.typedOn = Boolean(code);
    if (!piece.lengths.includes(code.length) || this.checked) return;
    const preview = await get(`api/pieces/${piece.id}/check`, { code }).catch(() => null);
    if (!preview || code !== piece.typed) return;
    piece.preview = preview;
    this.changed();
  }

  async rejectBlanks(blanks) {
    const pieces = Object.fromEntries(blanks.map(({ id, digest }) => [id, digest]));
    const request = randomKey();
    const replied = this.#send("api/blanks", { request, pieces }, { request, blanks: true });
    blanks.forEach((blank) => this.#leave(blank));
    await replied;
    // A claim that was already under way may have brought more of them.
    blanks.forEach((blank) => this.#leave(blank));
    this.changed();
  }

  #actions = {
    confirm: ({ typed, keyed }) => {
      if (this.checked) this.#take(this.checked);
      else if (typed) this.#answer(typed, { certain: false });
      else if (keyed) this.notice = "Press K or M to choose a reading, or type another.";
      else this.notice = "Type the code, or press X if there is none to read.";
    },
    insist: ({ typed }) => {
      const code = typed || (this.checked?.problems.length && this.checked.code);
      if (code) this.#answer(code, { insist: true });
      else this.notice = "There is no doubted code to insist on.";
    },
    runnerUp: ({ runner_up }) => {
      if (runner_up) this.#take(runner_up);
      else this.notice = "This piece has no runner-up.";
    },
    keyedReading: ({ keyed }) => keyed && this.#answer(keyed.code, { insist: true }),
    machineReading: ({ keyed, guess }) => keyed && guess && this.#answer(guess.code, { insist: true }),
    unreadable: () => this.#answer(null),
    clear: () => this.type(""),
    rotate: (piece) => (piece.turned = (piece.turned + 90) % 360),
    flip: (piece) => {
      if (piece.other) flip(piece);
      else this.notice = "This piece has only one side.";
    },
    zoom: (piece) => piece.zoom.next(),
    zoomOut: (piece) => piece.zoom.back(),
    skip: (piece) => {
      this.#forgetDoubt(piece);
      this.hand.skip();
    },
  };

  // Typing a code on a piece takes a look at it, so the Enter after it is never too soon.
  #hasSeen(action, at) {
    const endsTypedCode = this.#shown.typedOn && (action === "confirm" || action === "insist");
    return endsTypedCode || at - this.#shown.at >= SEEING_MS;
  }

  #continuesUnusedCode(at) {
    return Boolean(this.#unused.digits) && at - this.#unused.at < SAME_CODE_MS;
  }

  // The desk waits while a step runs, and steps run one after another.
  #step(work) {
    this.#steps += 1;
    this.#lastStep = this.#lastStep.then(work).finally(() => {
      this.#steps -= 1;
      this.changed();
    });
  }

  #briefly(reply, milliseconds) {
    return Promise.race([reply, pause(this.outbox.trouble ? 0 : milliseconds)]);
  }

  #take(checked) {
    if (!checked.problems.length) return this.#answer(checked.code);
    this.#forgetDoubt(this.piece);
    this.#doubt(this.#list({ piece: this.piece, code: checked.code }), checked);
  }

  // A `certain` answer is one that the server has no ground to hand back, so the next piece can
  // show at once. A blind one never is: it may differ from the machine's.
  #answer(code, { insist = false, certain = true } = {}) {
    const { piece } = this;
    const [request, compared] = [randomKey(), Boolean(piece.keyed)];
    const answer = { request, code, piece, blind: piece.audit && !compared };
    // The server keeps the turn of the side that it sent first.
    const { turned } = piece.flipped ? piece.other : piece;
    const body = { request, piece: piece.id, digest: piece.digest, turned, code, insist, compared };
    this.#forgetDoubt(piece);
    const replied = this.#send("api/answer", body, answer);
    if (certain && !answer.blind) return this.#leave(piece);
    this.#step(async () => {
      await this.#briefly(replied, REPLY_MS);
      if (answer.state !== "doubted" && answer.state !== "differs") this.#leave(piece);
    });
  }

  #leave(piece) {
    this.hand.drop(piece);
    this.hand.refill();
  }

  #list(answer) {
    this.answers = [answer, ...this.answers].slice(0, ANSWERS_KEPT);
    return answer;
  }

  #send(path, body, answer, slot) {
    this.#list(answer).state = "saving";
    return this.outbox.send(path, { ...body, desk: this.hand.desk }, (reply) => this.#receive(answer, reply), slot);
  }

  async #receive(answer, reply) {
    if (reply.reopened) answer.piece ??= await loadPiece(reply.reopened);
    answer.message = reply.message;
    if (answer.state === "undone") return;
    if (reply.outcome === "saved") {
      Object.assign(answer, { state: "saved", counted: !answer.blanks });
      if (answer.counted) this.savedAt.push(performance.now());
    } else if (reply.outcome === "refused" || !answer.piece) {
      answer.state = "refused";
      this.notice = `Not saved: ${reply.message}`;
    } else {
      this.#handBack(answer, reply);
    }
  }

  // The server wants the keyer to look again: at a doubted code, or at an audit's two readings.
  #handBack(answer, { outcome, message, checked, guess }) {
    const { piece } = answer;
    if (piece !== this.piece) piece.returned = `Not saved yet. ${message}`;
    this.hand.putNext(piece);
    if (outcome === "doubted") return this.#doubt(answer, checked);
    Object.assign(answer, { state: "differs", blind: true });
    Object.assign(piece, { typed: "", guess, keyed: checked ?? { code: null } });
  }

  #doubt(answer, checked) {
    answer.state = "doubted";
    Object.assign(answer.piece, { typed: checked.code, preview: checked });
    this.retype ||= answer.piece === this.piece;
    this.notice =
      answer.piece === this.piece
        ? "Not saved. Type the code again, or press I to insist on this one."
        : `${checked.code} is doubted and not saved yet. Its piece comes next.`;
  }

  #forgetDoubt(piece) {
    this.answers = this.answers.filter((answer) => answer.state !== "doubted" || answer.piece !== piece);
  }

  async #undo() {
    this.notice = "";
    const answer = await this.#lastAnswer();
    if (answer === null) return void (this.notice = "There is nothing to undo.");
    if (!answer) return void (this.notice = "The server does not say what you last did, so nothing was undone.");
    if (answer.state === "refused") {
      this.#passedOver.push(answer.request);
      return void (this.notice = "Your last answer was not saved, so it needs no undoing.");
    }
    const { state, request } = answer;
    if (state === "doubted") {
      this.#forgetDoubt(answer.piece);
    } else {
      answer.state = "undone";
      const body = { desk: this.hand.desk, request };
      const replied = this.outbox.send("api/undo", body, (reply) => this.#receiveUndo(answer, state, reply));
      await this.#briefly(replied, UNDO_MS);
      if (answer.state !== "undone") return;
    }
    if (answer.piece) {
      Object.assign(answer.piece, { typed: "", returned: null }, answer.blind && { keyed: null, guess: null });
      this.hand.putFirst(answer.piece);
    }
    this.showAnew();
    this.hand.refill();
  }

  async #receiveUndo(answer, stateBefore, { outcome, message, reopened }) {
    if (outcome === "refused") {
      answer.state = stateBefore === "saving" ? "saved" : stateBefore;
      this.#passedOver.push(answer.request);
      this.notice = message;
      return;
    }
    if (answer.counted) this.savedAt.pop();
    if (reopened && !answer.piece) this.hand.putNext((answer.piece = await loadPiece(reopened)));
  }

  // The server knows what the keyer did before a reload or in another tab. This page alone knows
  // what has not been saved. The result is null if there is none, and undefined if neither knows.
  async #lastAnswer() {
    await this.#briefly(this.outbox.inTurn(() => {}), UNDO_MS);
    const own = this.answers.find(({ state, request }) => state !== "undone" && !this.#passedOver.includes(request));
    if (this.outbox.size || own?.state === "refused" || own?.state === "doubted") return own;
    const passed_over = this.#passedOver.slice(-ANSWERS_KEPT).join();
    const reply = await this.#briefly(get("api/last-answer", { passed_over }).catch(() => null), UNDO_MS);
    if (!reply) return own;
    const last = reply.answer;
    return last && (this.answers.find(({ request }) => request === last.request) ?? this.#list({ ...last, state: "saved" }));
  }
}
