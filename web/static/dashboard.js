// Keeps the dashboard's figures fresh. The server draws them.

import { get, pause, server } from "./server.js";

const POLL_MS = 2000;
const COUNTING_POLL_MS = 400;

const figures = document.getElementById("figures");
const stale = document.getElementById("stale");

// Changes only what differs, so that scrolling, focus and a selection carry on.
function update(shown, fresh) {
  const [before, after] = [[...shown.childNodes], [...fresh.childNodes]];
  after.forEach((node, at) => {
    if (!before[at]) shown.append(node);
    else if (before[at].cloneNode().isEqualNode(node.cloneNode())) update(before[at], node);
    else before[at].replaceWith(node);
  });
  before.slice(after.length).forEach((node) => node.remove());
}

while (!server.signedOut) {
  await pause(figures.querySelector(".counting") ? COUNTING_POLL_MS : POLL_MS);
  if (document.hidden) continue;
  try {
    const job = new URLSearchParams(location.search).get("job");
    const fresh = document.createElement("template");
    fresh.innerHTML = (await get("api/figures", { job })).html;
    const focused = document.activeElement.id;
    update(figures, fresh.content);
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
    stale.hidden = true;
  } catch (error) {
    stale.textContent = `These figures are out of date. ${error.message}`;
    stale.hidden = false;
  }
}
