// What the side panel says: an overview, the results of a search, or the details of one resource.

const MOST_LISTED = 200;

/** @param {string} tag @param {string} className @param {(Node | string)[]} children */
function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/** @template T @param {T[]} things @param {(thing: T) => HTMLElement} describe */
function listed(things, describe) {
  const rest = things.length - MOST_LISTED;
  return [
    ...things.slice(0, MOST_LISTED).map(describe),
    ...(rest > 0 ? [element("p", "quiet", `and ${rest} more`)] : []),
  ];
}

/** @param {string} heading @param {HTMLElement[]} content */
function section(heading, content) {
  return content.length ? [element("h3", "", heading), ...content] : [];
}

/** @param {Resource} resource @param {string[]} remarks @param {(resource: Resource) => void} onVisit */
function entry(resource, remarks, onVisit) {
  const link = element("button", "", model.hosts.length > 1 ? `${resource.id} at ${resource.host}` : resource.id);
  link.addEventListener("click", () => onVisit(resource));
  return element("div", "entry", link, ...remarks.map((remark) => element("p", "quiet", remark)));
}

function overview() {
  const sample = (/** @type {string} */ sort, /** @type {string} */ meaning) =>
    element("p", "", element("span", `sample ${sort}`), meaning);
  const troubled = model.plan?.hosts.filter(({ error, reason }) => error ?? reason) ?? [];
  const hints = [
    "Click a resource for its details, and a host or a state to fold or open it.",
    "Drag to move, and scroll to zoom.",
  ];
  return [
    element("h2", "", `${counted(model.resources.length, "resource")} on ${counted(model.hosts.length, "host")}`),
    ...hints.map((hint) => element("p", "quiet", hint)),
    ...section(
      "Not planned",
      listed(troubled, ({ name, error, reason }) => element("p", "", `${name}: ${error ?? reason}`)),
    ),
    ...section("Arrows point to what comes later", [
      sample("", "written in the states"),
      sample("evident", "evident, and added by kst"),
      sample("crossing", "between hosts"),
    ]),
  ];
}

/** @param {Resource[]} found @param {(resource: Resource) => void} onVisit */
function results(found, onVisit) {
  return [
    element("h2", "", `${counted(found.length, "resource")} found`),
    ...listed(found, (resource) => entry(resource, [resource.place], onVisit)),
  ];
}

/** @param {Change} change */
function describeChange({ attribute, from, to, reason, diff }) {
  const shown = (/** @type {unknown} */ value) => (typeof value === "string" ? value : JSON.stringify(value));
  const values = diff
    ? ""
    : [from, to]
        .filter((value) => value !== null)
        .map(shown)
        .join(" → ");
  const described = element("div", "entry", `${attribute}: ${values}${reason ? ` (${reason})` : ""}`);
  if (diff) {
    const lines = described.appendChild(element("pre", ""));
    for (const line of diff.split(/(?<=\n)/))
      lines.append(element("span", { "+": "added", "-": "dropped" }[line[0]] ?? "", line));
  }
  return described;
}

/** @param {Resource} resource */
function planned({ look, outcome }) {
  if (!outcome) return [];
  const badge = element("span", "badge", `${look.sign} ${look.word}`);
  paint(badge, look);
  const remarks = [outcome.error, outcome.reason, ...(outcome.warnings ?? [])].filter(Boolean);
  return [
    element("div", "entry", badge),
    ...remarks.map((remark) => element("p", "", remark)),
    ...listed(outcome.changes, describeChange),
  ];
}

/** @param {Resource} resource @param {(resource: Resource) => void} onVisit */
function details(resource, onVisit) {
  const neighbours = (/** @type {Arrow[]} */ arrows, /** @type {"from" | "to"} */ end) =>
    listed(arrows, (arrow) =>
      entry(
        arrow[end],
        arrow.reasons.map(({ place, text }) => `${place}: ${text}`),
        onVisit,
      ),
    );
  const calls = framesAround(resource)
    .filter(({ place }) => place)
    .reverse();
  return [
    element("h2", "", resource.id),
    element("p", "quiet", `on ${resource.host}, declared at ${resource.place}`),
    ...calls.map(({ title, place }) => element("p", "quiet", `in ${title} at ${place}`)),
    ...section("Plan", planned(resource)),
    ...section("Comes after", neighbours(resource.earlier, "from")),
    ...section("Comes before", neighbours(resource.later, "to")),
  ];
}
