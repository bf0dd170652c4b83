// Takes the page away, and says how to get back in, as soon as its sign-in has ended.

import { get, pause, server } from "./server.js";

const POLL_MS = 1000;

addEventListener("signedout", () => {
  const header = document.querySelector(".top");
  header.replaceChildren(header.firstElementChild);
  document.body.replaceChildren(header, document.getElementById("signed-out").content);
});

async function watch() {
  while (!server.signedOut) {
    await pause(POLL_MS);
    await get("/api/signed-in").catch(() => {});
  }
}

watch();
