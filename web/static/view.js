// Draws the desk. Text only ever goes in as text nodes, never as markup.

import { WHOLE } from "./zoom.js";

const MOST_MAGNIFIED = 10;
const ANSWERS_SHOWN = 9;
const PACE_WINDOW = 100;
const BREAK_MS = 60_000;
const STATES = {
  saving: ["Saving…", "quiet"],
  unsaved: ["Unsaved", "bad"],
  saved: ["Saved", "good"],
  undone: ["Undone", "quiet"],
  refused: ["Not saved", "bad"],
};

export const element = (id) => document.getElementById(id);
export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

export function draw(desk) {
  const { piece } = desk;
  element("piece").hidden = !piece;
  element("piece").dataset.id = piece?.id ?? "";
  element("empty").hidden = Boolean(piece);
  element("notice").textContent = piece?.lost
    ? "This piece has gone to someone else. Press S for the next one."
    : desk.notice;
  if (piece) {
    element("piece").classList.toggle("checking", desk.waiting);
    drawHeading(piece);
    drawScan(piece);
    drawReadings(desk);
  } else {
    drawEmpty(desk.hand);
  }
  drawTrouble(desk);
  drawAnswers(desk);
  drawPace(desk.savedAt);
}

function drawHeading(piece) {
  const [title, detail] = piece.keyed
    ? ["Audit", "The keyed and the machine's reading differ. Which one is right?"]
    : [piece.title, piece.detail];
  element("reason").textContent = title;
  element("reason").className = `chip ${piece.audit ? "audit" : "doubt"}`;
  element("urgent").hidden = !piece.urgent;
  element("detail").textContent = element("detail").title = piece.returned ?? detail;
  element("detail").className = piece.returned ? "bad" : "";
  const page = piece.page > 1 ? `, page ${piece.page}` : "";
  element("source").textContent = element("source").title =
    `#${piece.id} · ${piece.source ? piece.source + page : piece.job_name}`;
}

function drawScan({ scan, closeUpScan, turned, box, doubt, zoom, other }) {
  drawPart(element("scan"), scan, zoom.part, turned, box ? null : doubt);
  element("zoomed").hidden = zoom.whole;
  element("scan").classList.toggle("zoomed", !zoom.whole);
  element("box").hidden = element("close-up").hidden = !box;
  element("other-side").hidden = !other;
  element("beside").hidden = !box && !other;
  if (other) drawPart(element("other-side").firstElementChild, other.scan, WHOLE, other.turned, null);
  if (!box) return;
  place(element("box"), box);
  drawPart(element("close-up").firstElementChild, closeUpScan, zoom.aroundBox, turned, doubt);
}

// Fills a frame with one part of a scan, and marks the doubtful digit in it.
function drawPart(frame, scan, [left, top, right, bottom], turned, doubt) {
  const sheet = frame.firstElementChild;
  // After a flip the sheet may have lost its scan to the other frame.
  if (sheet.firstChild !== scan) {
    sheet.querySelector("img")?.remove();
    sheet.prepend(scan);
  }
  const [wide, high] = [right - left, bottom - top];
  const [width, height] = [wide * (scan.naturalWidth || 100), high * (scan.naturalHeight || 30)];
  place(sheet, [-left / wide, -top / high, (1 - left) / wide, (1 - top) / high]);
  frame.style.setProperty("--ratio", width / height);
  frame.style.setProperty("--widest", `${width * MOST_MAGNIFIED}px`);
  frame.style.setProperty("--turned", `${turned}deg`);
  frame.classList.toggle("sideways", turned % 180 !== 0);
  sheet.lastChild.hidden = !doubt;
  if (doubt) place(sheet.lastChild, doubt);
}

function place(box, [left, top, right, bottom]) {
  box.style.inset = [top, 1 - right, 1 - bottom, left].map((part) => `${part * 100}%`).join(" ");
}

function drawReadings(desk) {
  const { typed, guess, runner_up, keyed } = desk.piece;
  const { checked } = desk;
  const answer = element("answer");
  const field = element("code");
  drawReading(element("left"), keyed, guess);
  drawReading(element("right"), keyed ? guess : runner_up, keyed ?? guess);
  const [key, label] = element("right").firstElementChild.children;
  [key.textContent, label.textContent] = keyed ? ["M", "Machine read"] : ["A", "Runner-up"];
  key.parentElement.dataset.action = keyed ? "machineReading" : "runnerUp";

  const offered = typed ? null : checked;
  answer.querySelector("label").textContent = offered ? "Guess" : keyed ? "Or type another" : "Type the code";
  drawCode(element("guess"), offered?.code ?? "", runner_up?.code);
  drawFacts(answer.querySelector("p"), checked);
  answer.classList.toggle("refused", Boolean(typed && checked?.problems.length));
  if (field.value !== typed) field.value = typed;
  field.style.setProperty("--length", Math.max(1, typed.length));
  if (desk.retype) field.select();
  desk.retype = false;
}

function drawReading(box, checked, rival) {
  box.classList.toggle("absent", !checked);
  drawCode(box.querySelector("output"), checked ? (checked.code ?? "Unreadable") : "", rival?.code);
  drawFacts(box.querySelector("p"), checked?.code ? checked : null);
}

// Marks the digits in which a code differs from its rival, and hyphenates a ZIP+4.
function drawCode(output, code, rival) {
  const comparable = code.length > 1 && rival?.length === code.length;
  const digits = [...code].map((digit, at) =>
    comparable && digit !== rival[at] ? Object.assign(document.createElement("mark"), { textContent: digit }) : digit,
  );
  if (code.length === 9) digits.splice(5, 0, "-");
  output.replaceChildren(...digits);
  output.style.setProperty("--length", Math.max(1, digits.length));
}

function drawFacts(line, checked) {
  const problems = checked?.problems ?? [];
  const facts = [checked?.place, checked?.bin && `bin ${checked.bin}`].filter(Boolean);
  line.textContent = problems.length ? problems.join(" ") : facts.join(" · ");
  line.className = problems.length ? "bad" : "";
}

function drawEmpty({ exhausted, skipped, job }) {
  const [heading, hint] = element("empty").children;
  let words = ["The queue is clear", "New pieces, and any that other keyers let go, show here by themselves."];
  if (!exhausted) words = ["Fetching pieces…", ""];
  else if (skipped.length) words = [`You skipped ${counted(skipped.length, "piece")}`, "Press Enter to go back to what still waits."];
  else if (job !== null) words = ["This job is clear", "Press J to choose another."];
  [heading.textContent, hint.textContent] = words;
}

function drawTrouble({ outbox, hand }) {
  const banner = element("unsaved");
  const trouble = outbox.trouble ?? hand.trouble;
  banner.hidden = !trouble;
  if (!trouble) return;
  const unsaved = outbox.size ? `${counted(outbox.size, "answer")} unsaved. ` : "";
  banner.textContent = `${unsaved}${trouble.message} Trying again…`;
}

function drawAnswers({ answers, outbox }) {
  const listed = answers.filter(({ state }) => state in STATES);
  const shown = listed.filter(({ state }, at) => at < ANSWERS_SHOWN || state === "refused");
  element("recent").replaceChildren(...shown.map((answer) => answerRow(answer, outbox.trouble)));
}

function answerRow(answer, trouble) {
  const { piece, message, state } = answer;
  if (!answer.row) {
    answer.row = element("recent-answer").content.firstElementChild.cloneNode(true);
    if (piece) answer.row.firstChild.src = piece.image;
    else answer.row.firstChild.remove();
  }
  const [words, tone] = STATES[state === "saving" && trouble ? "unsaved" : state];
  answer.row.querySelector("b").textContent = answer.blanks ? "Blank pages" : (answer.code ?? "Unreadable");
  answer.row.querySelector("small").textContent = message ?? "";
  Object.assign(answer.row.querySelector(".state"), { textContent: words, className: `state ${tone}` });
  return answer.row;
}

// The pace of the latest answers, breaks left out.
function drawPace(savedAt) {
  const times = savedAt.slice(-PACE_WINDOW);
  const gaps = times.slice(1).map((time, at) => time - times[at]).filter((gap) => gap < BREAK_MS);
  const hours = gaps.reduce((sum, gap) => sum + gap, 0) / 3_600_000;
  element("keyed").textContent = savedAt.length.toLocaleString();
  element("pace").textContent = gaps.length < 3 ? "–" : (Math.round(gaps.length / hours / 10) * 10).toLocaleString();
}

export function drawJobs(jobs, chosen) {
  const waiting = jobs.filter(({ id }) => chosen === null || id === chosen);
  element("waiting").textContent = waiting.reduce((sum, job) => sum + job.waiting, 0).toLocaleString();
  const select = element("job");
  // Options must not move while the keyer is choosing among them.
  if (document.activeElement === select) return;
  const options = jobs.map(({ id, name, waiting, urgent }) => {
    const text = `${name} (${waiting.toLocaleString()}${urgent ? ", urgent" : ""})`;
    return new Option(text, id, false, id === chosen);
  });
  if (chosen !== null && !waiting.length) options.push(new Option(`Job ${chosen} (0)`, chosen, false, true));
  select.replaceChildren(new Option("All jobs", ""), ...options);
}
