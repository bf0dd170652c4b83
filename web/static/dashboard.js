// Keeps the dashboard's figures fresh. The server draws them.

import { get, pause } from "./server.js";

const POLL_MS = 2000;
const COUNTING_POLL_MS = 400;

const figures = document.getElementById("figures");
const stale = document.getElementById("stale");
let drawn = null;

function redraw(html) {
  if (html === drawn) return;
  const focused = document.activeElement.id;
  const scrolled = figures.querySelector(".jobs")?.scrollTop;
  figures.innerHTML = drawn = html;
  document.getElementById(focused)?.focus({ preventScroll: true });
  figures.querySelector(".jobs")?.scrollTo(0, scrolled);
}

for (;;) {
  await pause(figures.querySelector(".counting") ? COUNTING_POLL_MS : POLL_MS);
  if (document.hidden) continue;
  try {
    const job = new URLSearchParams(location.search).get("job");
    redraw((await get("api/figures", { job })).html);
    stale.hidden = true;
  } catch (error) {
    stale.textContent = `These figures are out of date. ${error.message}`;
    stale.hidden = false;
  }
}
