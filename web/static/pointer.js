// Zooms the scan by a tap or the wheel, and moves it by a drag.

const TAP_PIXELS = 5;
const WHEEL_PIXELS_TO_DOUBLE = 300;

export function followPointer(frame, desk) {
  const sheet = frame.firstElementChild;
  // Offsets are measured on the sheet itself, however it is turned.
  const pointOf = ({ offsetX, offsetY }) => [offsetX / sheet.offsetWidth, offsetY / sheet.offsetHeight];
  let drag = null;

  frame.addEventListener("mousedown", (event) => event.preventDefault());
  frame.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    drag = { point: pointOf(event), last: event, moved: 0 };
    frame.setPointerCapture(event.pointerId);
  });
  frame.addEventListener("pointermove", (event) => {
    if (!drag || !desk.piece) return;
    const [across, down] = [drag.last.clientX - event.clientX, drag.last.clientY - event.clientY];
    Object.assign(drag, { last: event, moved: drag.moved + Math.hypot(across, down) });
    desk.piece.zoom.drag(across, down, desk.piece.turned, sheet.offsetWidth);
    desk.changed();
  });
  frame.addEventListener("pointerup", () => {
    if (drag?.moved < TAP_PIXELS) desk.piece?.zoom.next(drag.point);
    drag = null;
    desk.changed();
  });
  frame.addEventListener("pointercancel", () => (drag = null));
  frame.addEventListener("wheel", (event) => {
    event.preventDefault();
    desk.piece?.zoom.magnify(2 ** (-event.deltaY / WHEEL_PIXELS_TO_DOUBLE), pointOf(event));
    desk.changed();
  });
}
