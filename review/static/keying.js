// Wires the keying page together.

import { Desk } from "./desk.js";
import { Keyboard } from "./keyboard.js";
import { get, pause } from "./server.js";
import { counted, draw, drawJobs, element } from "./view.js";

const POLL_MS = 2000;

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

async function offerBlanks() {
  try {
    const { count } = await get("api/blanks", { desk: desk.hand.desk, job: desk.hand.job });
    if (count) {
      const where = desk.hand.job === null ? "all jobs" : "this job";
      blanksDialog.querySelector("h1").textContent = `Reject ${counted(count, "blank page")} in ${where}?`;
      blanksDialog.returnValue = "";
      blanksDialog.showModal();
    } else {
      desk.notice = "No blank pages are waiting.";
    }
  } catch (error) {
    desk.notice = error.message;
  }
  update();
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
    if (event.key !== "Enter" && event.key !== "Escape") return;
    event.preventDefault();
    jobChoice.blur();
  } else if (event.key !== "Enter" || !event.target.closest("a, button")) {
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
// After a choice with the mouse, digits must go to the field and not pick another job.
jobChoice.addEventListener("pointerdown", () => {
  jobChoice.addEventListener("change", () => field.focus(), { once: true });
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
