// The drawing, and moving around in it. Names reach the document only as text nodes.

const LETTER_WIDTH = 7.25;
const BOX_HEIGHT = 40;
const LONGEST_NAME = 38;
/** An arrow longer than this is drawn faintly. */
const FAR = 700;

const canvas = document.getElementById("canvas");

/** What is on the canvas now. */
const drawn = {
  /** @type {Map<Item, Area>} */ areas: new Map(),
  /** @type {Map<Item, SVGElement>} */ boxes: new Map(),
  /** @type {{from: Item, to: Item, path: SVGElement}[]} */ arrows: [],
};
const camera = { x: 0, y: 0, scale: 1 };

/** @param {string} tag @param {Record<string, string | number>} attributes @param {(Node | string)[]} children */
function shape(tag, attributes, ...children) {
  const element = /** @type {SVGElement} */ (document.createElementNS(canvas.namespaceURI, tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/** Paths differ most at their end, so the cut is near the start. @param {string} text */
function shortened(text) {
  const letters = [...text];
  return letters.length > LONGEST_NAME
    ? [...letters.slice(0, 10), "…", ...letters.slice(11 - LONGEST_NAME)].join("")
    : text;
}

/** How many of these resources have each mark. @param {Resource[]} resources @returns {[Look, number][]} */
function tally(resources) {
  const byLook = Map.groupBy(resources, ({ look }) => look);
  return model.looks.filter((look) => byLook.has(look)).map((look) => [look, byLook.get(look).length]);
}

/** The quiet line and the main line of an item. @param {Item} item @returns {[string, string]} */
function captions(item) {
  const isNotable = (/** @type {Look | undefined} */ look) => look && look.word !== "unchanged";
  if (item instanceof Resource) {
    return [isNotable(item.look) ? `${item.look.sign} ${item.kind}` : item.kind, shortened(item.name)];
  }
  const changes = tally(item.members)
    .filter(([look]) => isNotable(look))
    .map(([look, count]) => `  ${look.sign}${count}`);
  return [
    counted(item.members.length, "resource") + changes.join(""),
    `${item.folded ? "▸" : "▾"} ${shortened(item.title)}`,
  ];
}

/** @param {Item} item */
function measure(item) {
  // East Asian scripts and emoji take two places.
  const places = captions(item).map((line) => sum([...line].map((letter) => (letter >= "\u2e80" ? 2 : 1))));
  return { width: most(places) * LETTER_WIDTH + 24, height: BOX_HEIGHT };
}

/** @param {Frame} frame @param {Area} area @param {(item: Item) => void} onPick */
function drawFrame(frame, { x, y, width, height }, onPick) {
  const handle = shape("rect", { class: "handle", width, height: HEADING_HEIGHT - 6 }, shape("title", {}, frame.title));
  handle.addEventListener("click", () => onPick(frame));
  return shape(
    "g",
    { class: frame.place ? "frame" : "frame host", transform: `translate(${x} ${y})` },
    shape("rect", { width, height, rx: 11 }),
    handle,
    shape("text", { class: "heading", x: 12, y: 17 }, captions(frame)[1]),
  );
}

/** @param {Item} item @param {Area} area @param {(item: Item) => void} onPick */
function drawBox(item, { x, y, width, height }, onPick) {
  const isFrame = item instanceof Frame;
  const [quiet, main] = captions(item);
  const box = shape(
    "g",
    { class: isFrame ? "box folded" : "box", transform: `translate(${x} ${y})` },
    shape("title", {}, isFrame ? item.title : item.id),
    ...(isFrame ? [shape("rect", { x: 3, y: 3, width, height, rx: 7 })] : []),
    shape("rect", { width, height, rx: 7 }),
    shape("text", { class: "quiet", x: 11, y: isFrame ? 28 : 12 }, quiet),
    shape("text", { class: isFrame ? "heading" : "", x: 11, y: isFrame ? 12 : 28 }, main),
  );
  paint(box, isFrame ? tally(item.members)[0]?.[0] : item.look);
  box.addEventListener("click", () => onPick(item));
  return box;
}

/** Whether a box lies on a level line. @param {number} left @param {number} right @param {number} level */
function isBlocked(left, right, level) {
  const isOnLine = (/** @type {Area} */ { x, y, width, height }) =>
    left < x && x + width < right && y < level && level < y + height;
  return right - left > 2 * COLUMN_GAP && [...drawn.boxes.keys()].some((item) => isOnLine(drawn.areas.get(item)));
}

/** One path for all the arrows between two boxes. @param {Item} from @param {Item} to @param {Arrow[]} arrows */
function drawArrow(from, to, arrows) {
  const [start, end] = [drawn.areas.get(from), drawn.areas.get(to)];
  const [x1, y1, x2, y2] = [start.x + start.width, start.y + start.height / 2, end.x, end.y + end.height / 2];
  const bend = Math.min(160, Math.max(36, Math.abs(x2 - x1) / 2));
  // A level arrow bows over the boxes between its ends, or it would seem to lead through them.
  const bow = Math.abs(y2 - y1) < BOX_HEIGHT && isBlocked(x1, x2, (y1 + y2) / 2) ? 1.3 * BOX_HEIGHT : 0;
  const reach = bow ? GAP : bend;
  const curve = `M${x1} ${y1}C${x1 + reach} ${y1 - bow} ${x2 - reach} ${y2 - bow} ${x2} ${y2}`;
  const path = shape("path", { class: "arrow", d: curve });
  path.classList.toggle(
    "evident",
    arrows.every(({ evident }) => evident),
  );
  path.classList.toggle("crossing", arrows[0].crossing);
  path.classList.toggle("far", Math.hypot(x2 - x1, y2 - y1) > FAR && !arrows[0].crossing);
  return { from, to, path };
}

/** @param {(item: Item) => void} onPick */
function draw(onPick) {
  const [frames, arrows, boxes] = ["frames", "arrows", "boxes"].map((id) => document.getElementById(id));
  [frames, arrows, boxes].forEach((layer) => layer.replaceChildren());
  Object.assign(drawn, { areas: layOut(measure), boxes: new Map(), arrows: [] });
  for (const [item, area] of drawn.areas) {
    if (item instanceof Resource || item.folded) drawn.boxes.set(item, boxes.appendChild(drawBox(item, area, onPick)));
    else if (item !== model.root) frames.append(drawFrame(item, area, onPick));
  }
  for (const [from, outgoing] of Map.groupBy(model.arrows, (arrow) => standIn(arrow.from))) {
    for (const [to, parallel] of Map.groupBy(outgoing, (arrow) => standIn(arrow.to))) {
      if (from !== to) drawn.arrows.push(drawArrow(from, to, parallel));
    }
  }
  drawn.arrows.forEach(({ path }) => arrows.append(path));
}

/** @param {Partial<typeof camera>} change */
function aim(change) {
  const { x, y, scale } = Object.assign(camera, change);
  document.getElementById("scene").setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
}

/** @param {Area} area @param {number} scale */
function centre({ x, y, width, height }, scale) {
  aim({
    scale,
    x: canvas.clientWidth / 2 - (x + width / 2) * scale,
    y: canvas.clientHeight / 2 - (y + height / 2) * scale,
  });
}

/** @param {Area} area */
function scaleToFit({ width, height }) {
  return Math.min(1.2, canvas.clientWidth / width, canvas.clientHeight / height);
}

function fit() {
  const whole = drawn.areas.get(model.root);
  centre(whole, scaleToFit(whole));
}

canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30);
  const scale = Math.min(3, Math.max(0.005, camera.scale * Math.exp(-pixels / 400)));
  const { left, top } = canvas.getBoundingClientRect();
  const [x, y, growth] = [event.clientX - left, event.clientY - top, scale / camera.scale];
  aim({ scale, x: x - (x - camera.x) * growth, y: y - (y - camera.y) * growth });
});

/** How far the pointer has moved since it went down. A drag is no click. */
let dragged = 0;
canvas.addEventListener("pointerdown", () => (dragged = 0));
canvas.addEventListener("pointermove", ({ buttons, movementX, movementY }) => {
  if (!buttons) return;
  dragged += Math.hypot(movementX, movementY);
  aim({ x: camera.x + movementX, y: camera.y + movementY });
});
canvas.addEventListener("click", (event) => dragged > 4 && event.stopPropagation(), { capture: true });
