// Wires the keying page together.

import { Blanks } from "./blanks.js";
import { ANSWERS, Desk } from "./desk.js";
import { press } from "./keyboard.js";
import { followPointer } from "./pointer.js";
import { get, pause, server } from "./server.js";
import { counted, draw, drawJobs, element } from "./view.js";

const POLL_MS = 2000;
// Any other key leaves the list of jobs, so that a code typed there does not pick one.
const CHOOSING_KEYS = /^(Arrow|Page|Home|End|Tab|Alt|Shift| )/;

const { scope, claimSeconds } = element("desk").dataset;
const keyer = element("keyer").textContent;
const field = element("code");
const jobChoice = element("job");
const desk = new Desk(scope, redraw);
const blanks = new Blanks(desk);
let countedAt = null;

function redraw() {
  if (server.signedOut) return;
  draw(desk);
  if (desk.piece && document.activeElement === document.body) field.focus({ preventScroll: true });
  if (countedAt !== null && countedAt < desk.hand.refilledAt) countWaiting();
}

async function countWaiting() {
  countedAt = null;
  const asked = performance.now();
  const queue = await get("api/queue").catch(() => null);
  if (queue?.jobs && !server.signedOut) drawJobs(queue.jobs, desk.hand.job);
  countedAt = asked;
}

function act(action, at) {
  if (action === "blanks") blanks.open();
  else if (action === "chooseJob") jobChoice.focus();
  else desk.act(action, at);
}

// Keys and taps show that the keyer is there. Without them the claims run out.
function keepClaims() {
  if (performance.now() - desk.hand.refilledAt > (claimSeconds * 1000) / 4) desk.hand.refill();
}

document.addEventListener("pointerdown", keepClaims);
document.addEventListener("keydown", (event) => {
  if (server.signedOut) return;
  keepClaims();
  if (blanks.isOpen) return blanks.press(event);
  if (event.target === jobChoice) {
    if (CHOOSING_KEYS.test(event.key)) return;
    jobChoice.blur();
  }
  if (event.key !== "Enter" || !event.target.closest("a, button, select")) press(event, desk, field, act);
  desk.changed();
});

field.addEventListener("input", () => {
  desk.type(field.value.replace(/\D/g, ""));
  desk.changed();
});

for (const button of document.querySelectorAll("[data-action]")) {
  button.addEventListener("mousedown", (event) => event.preventDefault());
  button.addEventListener("click", ({ detail, timeStamp }) => {
    const { action } = button.dataset;
    // A double-click may be slower than a look at the piece.
    if (detail !== 2 || !ANSWERS.includes(action)) act(action, timeStamp);
    desk.changed();
  });
}
followPointer(element("scan"), desk);

jobChoice.addEventListener("change", () => {
  desk.hand.keepTo(jobChoice.value ? Number(jobChoice.value) : null);
  history.replaceState(null, "", jobChoice.value ? `?job=${jobChoice.value}` : location.pathname);
  desk.changed();
});

addEventListener("signedout", () => {
  const unsaved = counted(desk.outbox.size, "unsaved answer");
  element("kept").textContent = `This browser keeps ${unsaved}, to be saved when ${keyer} next signs in here.`;
  element("kept").hidden = !desk.outbox.size;
});
addEventListener("beforeunload", (event) => desk.outbox.trouble && !server.signedOut && event.preventDefault());
addEventListener("pagehide", () => desk.outbox.size || desk.hand.release());

desk.hand.keepTo(Number(new URLSearchParams(location.search).get("job")) || null);
while (!server.signedOut) {
  await countWaiting();
  await pause(POLL_MS);
  if ((!desk.piece && !document.hidden) || desk.hand.trouble || server.awaySince) desk.hand.refill();
}
