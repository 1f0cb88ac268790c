// The data that kst wrote into the page, with its numbers turned into references.

/**
 * @typedef {{word: string, sign: string, fill: string, stroke: string}} Look
 * @typedef {{place: string, text: string}} Reason
 * @typedef {{attribute: string, from: unknown, to: unknown, reason?: string, diff?: string}} Change
 * @typedef {{id: string, changes: Change[], reason?: string, error?: string, warnings?: string[]}} Outcome
 *
 * @typedef {object} Data
 * @property {{kind: string, name: string, key: [string, string], place: string, mark: ?string}[]} resources
 * @property {{title: string, place: ?string, items: ({resource: number} | {frame: number})[]}[]} frames
 * @property {{from: number, to: number, evident: boolean, crossing: boolean, reasons: Reason[]}[]} arrows
 * @property {Look[]} looks The most notable first.
 * @property {?{hosts: {name: string, error?: string, reason?: string, resources: Outcome[]}[]}} plan
 *
 * @typedef {{from: Resource, to: Resource, evident: boolean, crossing: boolean, reasons: Reason[]}} Arrow
 * @typedef {Resource | Frame} Item
 */

/** A host, one use of a state, or the whole page. */
class Frame {
  /** @type {?Frame} */ parent = null;
  /** @type {Item[]} */ items = [];
  /** @type {Resource[]} Those of inner frames too. */ members = [];
  folded = false;

  /** @param {string} title @param {?string} place Null unless it is a use of a state. */
  constructor(title, place) {
    this.title = title;
    this.place = place;
  }

  /** @param {Item[]} items */
  hold(items) {
    this.items = items;
    for (const item of items) item.parent = this;
  }
}

class Resource {
  /** @type {?Frame} */ parent = null;
  /** @type {Arrow[]} */ earlier = [];
  /** @type {Arrow[]} */ later = [];

  /** @param {Data["resources"][number]} given @param {Look | undefined} look @param {Outcome | undefined} outcome */
  constructor({ kind, name, key, place }, look, outcome) {
    this.kind = kind;
    this.name = name;
    this.id = `${kind}[${name}]`;
    this.host = key[0];
    this.place = place;
    this.look = look;
    this.outcome = outcome;
  }
}

/** The frames around an item, the whole page first. @param {Item} item @returns {Frame[]} */
function framesAround(item) {
  return item.parent ? [...framesAround(item.parent), item.parent] : [];
}

/** What stands for a resource on the canvas. @param {Resource} resource @returns {Item} */
function standIn(resource) {
  return framesAround(resource).find((frame) => frame.folded) ?? resource;
}

/** @param {Data} data */
function readModel(data) {
  const outcomes = new Map(
    data.plan?.hosts.map((host) => [host.name, new Map(host.resources.map((one) => [one.id, one]))]),
  );
  const resources = data.resources.map((given) => {
    const look = data.looks.find(({ word }) => word === given.mark);
    return new Resource(given, look, outcomes.get(given.key[0])?.get(given.key[1]));
  });
  const frames = data.frames.map(({ title, place }) => new Frame(title, place));
  data.frames.forEach(({ items }, number) => {
    frames[number].hold(items.map((item) => ("frame" in item ? frames[item.frame] : resources[item.resource])));
  });
  const root = new Frame("", null);
  root.hold(frames.filter((frame) => !frame.parent));
  for (const resource of resources) framesAround(resource).forEach((frame) => frame.members.push(resource));

  const arrows = data.arrows.map((arrow) => ({ ...arrow, from: resources[arrow.from], to: resources[arrow.to] }));
  for (const arrow of arrows) {
    arrow.from.later.push(arrow);
    arrow.to.earlier.push(arrow);
  }
  const hosts = frames.filter((frame) => frame.parent === root);
  return { root, hosts, frames, resources, arrows, looks: data.looks, plan: data.plan };
}

/** @param {number} count @param {string} noun */
function counted(count, noun) {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** Colours an element by what the plan says. @param {HTMLElement | SVGElement} element @param {Look | undefined} look */
function paint(element, look) {
  if (!look) return;
  element.classList.add("marked");
  element.style.setProperty("--fill", look.fill);
  element.style.setProperty("--stroke", look.stroke);
}

const model = readModel(JSON.parse(document.getElementById("data").textContent));
