// Wires the keying page together.

import { Desk } from "./desk.js";
import { Keyboard } from "./keyboard.js";
import { get, pause } from "./server.js";
import { counted, draw, drawJobs, element } from "./view.js";

const POLL_MS = 2000;
// Any other key leaves the list of jobs, so that a code typed there does not pick one.
const CHOOSING_KEYS = /^(Arrow|Page|Home|End|Tab|Alt|Shift| )/;

const { scope, claimSeconds } = element("desk").dataset;
const field = element("code");
const jobChoice = element("job");
const blanksDialog = element("blanks");
const desk = new Desk(scope, update);
const keyboard = new Keyboard(desk, field, { blanks: offerBlanks, chooseJob: () => jobChoice.focus() });
let countedAt = null;

function update() {
  keyboard.catchUp();
  draw(desk);
  if (desk.piece && document.activeElement === document.body) field.focus();
  if (countedAt !== null && countedAt < desk.hand.refilledAt) countWaiting();
}

async function countWaiting() {
  countedAt = null;
  const asked = performance.now();
  const queue = await get("api/queue").catch(() => null);
  if (queue?.jobs) drawJobs(queue.jobs, desk.hand.job);
  countedAt = asked;
}

// The dialog opens before the count is in, or an early Enter would confirm the piece behind it.
async function offerBlanks() {
  const heading = blanksDialog.querySelector("h1");
  const reject = blanksDialog.querySelector("[value=reject]");
  const { job } = desk.hand;
  heading.textContent = "Counting the blank pages…";
  reject.hidden = true;
  blanksDialog.returnValue = "";
  blanksDialog.showModal();
  heading.focus();
  try {
    const { count } = await get("api/blanks", { desk: desk.hand.desk, job });
    const where = job === null ? "all jobs" : "this job";
    heading.textContent = count ? `Reject ${counted(count, "blank page")} in ${where}?` : `No blank pages wait in ${where}.`;
    reject.hidden = !count;
  } catch (error) {
    heading.textContent = error.message;
  }
  blanksDialog.querySelector("button:not([hidden])").focus();
}

// Keys show that the keyer is there. Without them the claims run out.
function keepClaims() {
  if (performance.now() - desk.hand.refilledAt > (claimSeconds * 1000) / 4) desk.hand.refill();
}

document.addEventListener("keydown", (event) => {
  if (blanksDialog.open) {
    if (event.repeat) event.preventDefault();
    return;
  }
  if (event.target === jobChoice) {
    if (CHOOSING_KEYS.test(event.key)) return;
    jobChoice.blur();
  }
  if (event.key !== "Enter" || !event.target.closest("a, button, select")) {
    keepClaims();
    keyboard.press(event);
  }
  update();
});

field.addEventListener("input", () => {
  desk.notice = "";
  if (desk.piece && !desk.awaited) desk.type(field.value.replace(/\D/g, ""));
  update();
});

for (const button of document.querySelectorAll("[data-action]")) {
  button.addEventListener("mousedown", (event) => event.preventDefault());
  button.addEventListener("click", () => {
    keyboard.act(button.dataset.action);
    update();
  });
}

jobChoice.addEventListener("change", () => {
  desk.keepTo(jobChoice.value ? Number(jobChoice.value) : null);
  history.replaceState(null, "", jobChoice.value ? `?job=${jobChoice.value}` : location.pathname);
  update();
});

blanksDialog.addEventListener("close", () => {
  if (blanksDialog.returnValue === "reject") desk.rejectBlanks();
  update();
});

addEventListener("beforeunload", (event) => desk.outbox.trouble && event.preventDefault());
addEventListener("pagehide", () => desk.outbox.size || desk.hand.release());

desk.keepTo(Number(new URLSearchParams(location.search).get("job")) || null);
for (;;) {
  await countWaiting();
  await pause(POLL_MS);
  if ((!desk.piece && !document.hidden) || desk.hand.trouble) desk.hand.refill();
}
