// Sends changes one at a time, in order, until the server has each of them.
//
// A change waits in localStorage until then, so it outlives a reload or a crash. Each carries a
// key by which the server knows it again, so sending it twice is harmless.

import { pause, post, randomKey } from "./server.js";

const RETRY_MS = 1000;
const SLOW_MS = 1500;

export class Outbox {
  #prefix;
  #onChange;
  #last = Promise.resolve();
  #sent = 0;
  size = 0;
  // Why the oldest change is not saved yet, once that is worth telling.
  trouble = null;

  constructor(scope, onChange) {
    this.#prefix = `postsort.${scope}.`;
    this.#onChange = onChange;
  }

  // The changes that an earlier page did not get to save, oldest first.
  leftovers() {
    const slots = Object.keys(localStorage).filter((slot) => slot.startsWith(this.#prefix));
    return slots.sort().map((slot) => ({ ...JSON.parse(localStorage.getItem(slot)), slot }));
  }

  send(path, body, onReply, slot = this.#newSlot()) {
    localStorage.setItem(slot, JSON.stringify({ path, body }));
    this.size += 1;
    return this.inTurn(async () => {
      await onReply(await this.#deliver(path, body));
      localStorage.removeItem(slot);
      this.size -= 1;
      this.trouble = null;
      this.#onChange();
    });
  }

  // Runs `work` after everything before it, and after the replies to those have been acted on.
  inTurn(work) {
    const done = this.#last.then(work);
    this.#last = done.catch(() => {}).then(() => pause(0));
    return done;
  }

  #newSlot() {
    return `${this.#prefix}${Date.now()}.${String(this.#sent++).padStart(8, "0")}.${randomKey()}`;
  }

  async #deliver(path, body) {
    for (;;) {
      const slow = setTimeout(() => this.#report(new Error("The server is slow.")), SLOW_MS);
      try {
        return await post(path, body);
      } catch (error) {
        if (error.final) return { outcome: "refused", message: error.message };
        this.#report(error);
      } finally {
        clearTimeout(slow);
      }
      await pause(RETRY_MS);
    }
  }

  #report(trouble) {
    this.trouble = trouble;
    this.#onChange();
  }
}
