// A box on a picture, which is dragged with a pointer or set with the keyboard.

const LEAST_SIDE = 16; // screen pixels; a thinner box was a click or a swipe
const STEPS = 40; // key presses from one side of the picture to the other
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const oppositeCorner = ([left, top, right, bottom], handle) =>
  handle.matches(".first") ? [right - 1, bottom - 1] : [left, top];

export class Region {
  box = null; // left, top, right and bottom, in the upright picture's own pixels
  #size;
  #picture;
  #outline;
  #onChange;

  constructor(picture, size, onChange) {
    this.#size = size;
    this.#picture = picture;
    this.#outline = picture.querySelector(".box");
    this.#onChange = onChange;
    picture.onpointerdown = (event) => this.#drag(event);
    this.#outline.onkeydown = (event) => this.#press(event);
    // Only when the key is let go, so that holding it sends one request.
    this.#outline.onkeyup = this.#outline.onblur = onChange;
  }

  toggle() {
    const [width, height] = this.#size;
    const [left, top] = [Math.floor(width / 4), Math.floor(height / 4)];
    this.#set(this.box ? null : [left, top, width - left, height - top]);
    this.#outline.focus();
    this.#onChange();
  }

  // A mouse draws a box anywhere. A finger drags only its handles, so that it can scroll the page.
  #drag(start) {
    const { target, pointerId, pointerType } = start;
    const isHandle = target.matches(".handle");
    if (start.button !== 0 || target.matches("input") || (pointerType === "touch" && !isHandle)) return;
    const earlier = this.box;
    const [x, y] = isHandle ? oppositeCorner(earlier, target) : this.#pixelAt(start);
    target.setPointerCapture(pointerId);
    target.onpointermove = (event) => {
      const [toX, toY] = this.#pixelAt(event);
      const box = [Math.min(x, toX), Math.min(y, toY), Math.max(x, toX) + 1, Math.max(y, toY) + 1];
      if (!this.#isSliver(box)) this.#set(box);
      else if (!isHandle) this.#set(earlier);
    };
    target.onpointercancel = () => this.#set(earlier); // a pen was scrolling
    target.onlostpointercapture = () => {
      target.onpointermove = target.onpointercancel = null;
      this.#onChange();
    };
  }

  #isSliver([left, top, right, bottom]) {
    const { width, height } = this.#picture.getBoundingClientRect();
    const shares = [(right - left) / this.#size[0], (bottom - top) / this.#size[1]];
    return [width, height].some((side, axis) => shares[axis] * side < Math.min(LEAST_SIDE, side / 2));
  }

  #press(event) {
    if (event.key === "Escape") return this.toggle();
    if (!(event.key in ARROWS)) return;
    event.preventDefault();
    const [width, height] = this.#size;
    const [left, top, right, bottom] = this.box;
    const [x, y] = ARROWS[event.key].map((sign, axis) => sign * Math.ceil(this.#size[axis] / STEPS));
    if (event.shiftKey) {
      this.#set([left, top, clamp(right + x, left + 1, width), clamp(bottom + y, top + 1, height)]);
    } else {
      const [byX, byY] = [clamp(x, -left, width - right), clamp(y, -top, height - bottom)];
      this.#set([left + byX, top + byY, right + byX, bottom + byY]);
    }
  }

  #pixelAt({ clientX, clientY }) {
    const { left, top, width, height } = this.#picture.getBoundingClientRect();
    const shares = [(clientX - left) / width, (clientY - top) / height];
    return this.#size.map((side, axis) => clamp(Math.floor(shares[axis] * side), 0, side - 1));
  }

  #set(box) {
    this.box = box;
    this.#outline.hidden = !box;
    if (!box) return;
    const [width, height] = this.#size;
    const [left, top, right, bottom] = box;
    const margins = [top / height, 1 - right / width, 1 - bottom / height, left / width];
    this.#outline.style.inset = margins.map((share) => `${100 * share}%`).join(" ");
  }
}
