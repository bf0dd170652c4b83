// Names the action of each key.

const ACTIONS = {
  enter: "confirm",
  a: "runnerUp",
  "+": "runnerUp",
  s: "skip",
  "/": "skip",
  r: "rotate",
  "*": "rotate",
  z: "zoom",
  f: "flip",
  x: "unreadable",
  u: "undo",
  i: "insist",
  k: "keyedReading",
  m: "machineReading",
  b: "blanks",
  j: "chooseJob",
  escape: "clear",
};

// Digits and Backspace are left to the field, and a key that is held counts once.
export function press(event, desk, field, act) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase();
  if (desk.piece?.zoom.pan(key, desk.piece.turned)) return event.preventDefault();
  if (/^\d$/.test(key) || key === "backspace") {
    const counts = key === "backspace" || !event.repeat;
    return counts && desk.takesKey(key, event.timeStamp) ? field.focus() : event.preventDefault();
  }
  if (!Object.hasOwn(ACTIONS, key)) return;
  event.preventDefault();
  if (!event.repeat) act(key === "z" && event.shiftKey ? "zoomOut" : ACTIONS[key], event.timeStamp);
}
