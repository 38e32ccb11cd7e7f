// The edge between Before and After on a styled picture.

export function connectEdge(picture) {
  const slider = picture.querySelector(".edge");
  const show = () => picture.style.setProperty("--edge", `${slider.value}%`);
  slider.oninput = show;

  // A finger may swipe anywhere on the picture. If it goes up or down, the page scrolls instead.
  let start;
  picture.addEventListener("pointerdown", (event) => (start = event));
  picture.addEventListener("pointermove", ({ pointerType, target, clientX, clientY }) => {
    if (pointerType !== "touch" || slider.hidden || target.matches("input, .handle")) return;
    if (Math.abs(clientX - start.clientX) <= Math.abs(clientY - start.clientY)) return;
    const { left, width } = picture.getBoundingClientRect();
    slider.value = (100 * (clientX - left)) / width;
    show();
  });
}
