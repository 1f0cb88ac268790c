// What the reader has searched for and selected, and the controls that change it.

/** The smallest scale at which names can be read. */
const LEGIBLE = 0.5;

const search = /** @type {HTMLInputElement} */ (document.getElementById("search"));

const choice = {
  /** @type {?Resource} */ selected: null,
  /** @type {?Look} Only resources with this mark are found. */ look: null,
};

/** The resources that fit the search and the chosen mark; null if there is neither. */
function findings() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  if (!words.length && !choice.look) return null;
  return model.resources.filter((resource) => {
    const text = [resource.id, resource.place, ...framesAround(resource).map(({ title }) => title)]
      .join("\n")
      .toLowerCase();
    return words.every((word) => text.includes(word)) && (!choice.look || resource.look === choice.look);
  });
}

/**
 * A resource with all that it waits for, or all that waits for it.
 * @param {Resource} resource @param {"earlier" | "later"} side
 */
function lineage(resource, side) {
  const reached = new Set([resource]);
  for (const next of reached) next[side].forEach(({ from, to }) => reached.add(side === "earlier" ? from : to));
  return [...reached];
}

/** Brings the highlights and the panel up to date. */
function refresh() {
  const { selected } = choice;
  const found = findings();
  const kin = selected && [...lineage(selected, "earlier"), ...lineage(selected, "later")];
  const [bright, hits] = [kin ?? found, found].map((resources) => resources && new Set(resources.map(standIn)));
  const chosen = selected && standIn(selected);
  for (const [item, box] of drawn.boxes) {
    box.classList.toggle("selected", item === chosen);
    box.classList.toggle("found", hits?.has(item) === true);
    box.classList.toggle("faded", bright?.has(item) === false);
  }
  for (const { from, to, path } of drawn.arrows) {
    path.classList.toggle("lit", from === chosen || to === chosen);
    path.classList.toggle("faded", bright?.has(from) === false || bright?.has(to) === false);
  }
  const panel = document.getElementById("panel");
  panel.replaceChildren(...(selected ? details(selected, visit) : found ? results(found, visit) : overview()));
  panel.scrollTop = 0;
}

function redraw() {
  draw(pick);
  refresh();
}

/** @param {?Resource} resource */
function select(resource) {
  choice.selected = resource;
  refresh();
}

/** A click on the canvas. A frame that folds or opens keeps its corner on the screen. @param {Item} item */
function pick(item) {
  if (item instanceof Resource) return select(item);
  const before = drawn.areas.get(item);
  item.folded = !item.folded;
  redraw();
  const after = drawn.areas.get(item);
  aim({ x: camera.x + (before.x - after.x) * camera.scale, y: camera.y + (before.y - after.y) * camera.scale });
}

/** Selects a resource and brings it into view. @param {Resource} resource */
function visit(resource) {
  if (standIn(resource) !== resource) {
    framesAround(resource).forEach((frame) => (frame.folded = false));
    draw(pick);
  }
  select(resource);
  centre(drawn.areas.get(resource), Math.max(camera.scale, 0.9));
}

/** Opens this many levels of frames, hosts being the first, and folds the rest. @param {number} levels */
function openTo(levels) {
  model.frames.forEach((frame) => (frame.folded = framesAround(frame).length > levels));
}

/** @param {number} levels */
function showLevels(levels) {
  openTo(levels);
  redraw();
  fit();
}

/** The most levels that can be open with the names still legible. A single host is always open. */
function legibleLevels() {
  const deepest = most(model.frames.map((frame) => framesAround(frame).length));
  let levels = model.hosts.length === 1 ? 1 : 0;
  for (; levels < deepest; levels++) {
    openTo(levels + 1);
    if (scaleToFit(layOut(measure).get(model.root)) < LEGIBLE) break;
  }
  return levels;
}

const markButtons = new Map(
  tally(model.resources).map(([look, count]) => {
    const button = element("button", "", `${look.sign} ${count} ${look.word}`);
    paint(button, look);
    button.addEventListener("click", () => chooseLook(choice.look === look ? null : look));
    return [look, document.getElementById("marks").appendChild(button)];
  }),
);

/** @param {?Look} chosen */
function chooseLook(chosen) {
  choice.look = chosen;
  markButtons.forEach((button, look) => button.setAttribute("aria-pressed", String(look === chosen)));
  select(null);
}

search.addEventListener("input", () => select(null));
search.addEventListener("keydown", ({ key }) => {
  const found = key === "Enter" ? findings() : null;
  if (found?.length) visit(found[(found.indexOf(choice.selected) + 1) % found.length]);
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    search.value = "";
    chooseLook(null);
  } else if (event.key === "/" && event.target !== search) {
    event.preventDefault();
    search.focus();
  }
});
canvas.addEventListener("click", (event) => {
  if (!(/** @type {Element} */ (event.target).closest(".box, .handle"))) select(null);
});
document.getElementById("collapse").addEventListener("click", () => showLevels(1));
document.getElementById("expand").addEventListener("click", () => showLevels(Infinity));
document.getElementById("fit").addEventListener("click", fit);

document.title = `kst graph: ${model.hosts.length === 1 ? model.hosts[0].title : counted(model.hosts.length, "host")}`;
showLevels(legibleLevels());
