// Panning with one finger, and zooming with two. A vertical swipe is left to scroll the page.

/** Moves the `view` as fingers move on an element that spans it, and then calls `onchange`. */
export function followFingers(element, view, onchange) {
  const fingers = new Map(); // where each is, as a share of the element's width

  function shareOf({ clientX }) {
    const { left, width } = element.getBoundingClientRect();
    return (clientX - left) / width;
  }

  function measure() {
    const [one, other = one] = fingers.values();
    return { middle: (one + other) / 2, gap: Math.abs(one - other) };
  }

  element.addEventListener("pointerdown", (event) => {
    if (event.pointerType === "touch") fingers.set(event.pointerId, shareOf(event));
  });
  element.addEventListener("pointermove", (event) => {
    if (!fingers.has(event.pointerId)) return;
    const [before, [from, to]] = [measure(), view.ends];
    fingers.set(event.pointerId, shareOf(event));
    const after = measure();
    if (before.gap && after.gap)
      view.zoom(before.gap / after.gap, from + before.middle * (to - from));
    view.pan(before.middle - after.middle);
    onchange();
  });
  for (const type of ["pointerup", "pointercancel"])
    element.addEventListener(type, ({ pointerId }) => fingers.delete(pointerId));
}
