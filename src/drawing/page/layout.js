// Where everything goes. Each open frame arranges its own items: those joined by arrows stand in columns from left to
// right, and the resulting islands are packed side by side.

/**
 * @typedef {{x: number, y: number, width: number, height: number}} Area
 * @typedef {Area & {item: Item, earlier: Set<Cell>, later: Set<Cell>, column: number}} Cell Relative to its frame.
 * @typedef {{cells: Cell[], width: number, height: number}} Block
 */

const COLUMN_GAP = 54;
const GAP = 12;
const PADDING = 16;
const HEADING_HEIGHT = 34;
/** The width over the height that a block aims for. */
const SHAPE = 1.5;
/** A column may always be this tall before it wraps. */
const TALL = 900;

/**
 * @param {(item: Item) => {width: number, height: number}} measure The size of a box, or of a frame's heading.
 * @returns {Map<Item, Area>} Of each visible item, outer ones first.
 */
function layOut(measure) {
  /** @type {Map<Item, Cell>} */
  const cells = new Map();
  const isOpen = (/** @type {Item} */ item) => item instanceof Frame && !item.folded;

  /** @param {Item} item */
  const addCell = (item) => {
    cells.set(item, { item, x: 0, y: 0, ...measure(item), earlier: new Set(), later: new Set(), column: 0 });
    if (isOpen(item)) item.items.forEach(addCell);
  };
  addCell(model.root);

  // An arrow orders the two items that hold its ends, in the innermost frame that holds both.
  for (const { from, to } of model.arrows) {
    const [start, end] = [from, to].map((resource) => [...framesAround(resource), resource]);
    const depth = start.findIndex((item, at) => item !== end[at]);
    const [first, then] = [cells.get(start[depth]), cells.get(end[depth])];
    first?.later.add(then);
    then?.earlier.add(first);
  }

  for (const cell of [...cells.values()].reverse().filter(({ item }) => isOpen(item))) {
    const block = pack(islands(cell.item.items.map((item) => cells.get(item))).map(arrange));
    move(block.cells, PADDING, HEADING_HEIGHT);
    cell.width = Math.max(cell.width, block.width + 2 * PADDING);
    cell.height = block.height + HEADING_HEIGHT + PADDING;
  }
  for (const cell of cells.values()) {
    const outer = cells.get(cell.item.parent);
    if (outer) move([cell], outer.x, outer.y);
  }
  return cells;
}

/** @param {Cell[]} cells @param {number} x @param {number} y */
function move(cells, x, y) {
  for (const cell of cells) {
    cell.x += x;
    cell.y += y;
  }
}

/** The sets of cells that arrows join, each in the given order. @param {Cell[]} cells @returns {Cell[][]} */
function islands(cells) {
  /** @type {Map<Cell, Cell>} */
  const founder = new Map();
  for (const start of cells) {
    const reached = new Set(founder.has(start) ? [] : [start]);
    for (const cell of reached) {
      founder.set(cell, start);
      for (const other of [...cell.earlier, ...cell.later]) reached.add(other);
    }
  }
  return [...Map.groupBy(cells, (cell) => founder.get(cell)).values()];
}

/** Topological, as far as that goes: two frames can each wait for a part of the other. @param {Cell[]} cells */
function inOrder(cells) {
  const waiting = new Map(cells.map((cell) => [cell, cell.earlier.size]));
  /** @type {Set<Cell>} */
  const sorted = new Set();
  for (const forced of [...cells.filter((cell) => !cell.earlier.size), ...cells]) {
    const ready = [forced];
    for (const cell of ready) {
      if (sorted.has(cell)) continue;
      sorted.add(cell);
      for (const later of cell.later) {
        waiting.set(later, waiting.get(later) - 1);
        if (!waiting.get(later)) ready.push(later);
      }
    }
  }
  return [...sorted];
}

/** @param {Cell[]} island @returns {Cell[][]} */
function intoColumns(island) {
  const sorted = inOrder(island);
  const place = new Map(sorted.map((cell, at) => [cell, at]));
  const onward = (/** @type {Cell} */ cell) => [...cell.later].filter((later) => place.get(later) > place.get(cell));
  for (const cell of sorted) {
    for (const later of onward(cell)) later.column = Math.max(later.column, cell.column + 1);
  }
  // What has more arrows out than in moves up to the first that needs it.
  for (const cell of sorted.toReversed()) {
    const later = onward(cell);
    if (later.length > cell.earlier.size) cell.column = least(later.map(({ column }) => column)) - 1;
  }
  const columns = Map.groupBy(island, ({ column }) => column);
  return [...columns].sort(([one], [other]) => one - other).map(([, cells]) => cells);
}

/** @param {Cell[]} island @returns {Block} */
function arrange(island) {
  const columns = intoColumns(island);
  const middle = (/** @type {Cell} */ cell) => cell.y + cell.height / 2;
  columns.forEach(stack);
  // Sorting each column by where its neighbours are takes out most crossings.
  for (const side of ["earlier", "later", "earlier", "later", "earlier"]) {
    for (const column of side === "earlier" ? columns : columns.toReversed()) {
      const pull = new Map(column.map((cell) => [cell, mean([...cell[side]].map(middle)) ?? middle(cell)]));
      stack(column.sort((one, other) => pull.get(one) - pull.get(other)));
    }
  }

  const tallest = Math.max(TALL, Math.sqrt(surface(island) / SHAPE));
  let x = 0;
  for (const column of columns) {
    for (const part of wrap(column, ({ height }) => height + GAP, tallest)) {
      stack(part);
      move(part, x, 0);
      x += most(part.map(({ width }) => width)) + 2 * GAP;
    }
    x += COLUMN_GAP - 2 * GAP;
  }
  move(island, 0, -least(island.map(({ y }) => y)));
  return { cells: island, width: x - COLUMN_GAP, height: most(island.map(({ y, height }) => y + height)) };
}

/** One below the other, centred on zero. @param {Cell[]} column */
function stack(column) {
  let y = -sum(column.map(({ height }) => height + GAP)) / 2;
  for (const cell of column) {
    cell.y = y;
    y += cell.height + GAP;
  }
}

/** Stacks the islands from top to bottom, and starts a new stack where one grows too tall. @param {Block[]} blocks */
function pack(blocks) {
  const tallest = Math.max(TALL / 2, Math.sqrt(surface(blocks) / SHAPE), most(blocks.map(({ height }) => height)));
  let [x, height] = [0, 0];
  for (const pile of wrap(blocks, (block) => block.height + GAP, tallest + GAP)) {
    let y = 0;
    for (const block of pile) {
      move(block.cells, x, y);
      height = Math.max(height, y + block.height);
      y += block.height + GAP;
    }
    x += most(pile.map(({ width }) => width)) + 2 * GAP;
  }
  return { cells: blocks.flatMap(({ cells }) => cells), width: Math.max(0, x - 2 * GAP), height };
}

/** @template T @param {T[]} things @param {(thing: T) => number} size @param {number} limit @returns {T[][]} */
function wrap(things, size, limit) {
  const parts = [];
  let used = Infinity;
  for (const thing of things) {
    if (used + size(thing) > limit) {
      parts.push([]);
      used = 0;
    }
    parts.at(-1).push(thing);
    used += size(thing);
  }
  return parts;
}

/** @param {{width: number, height: number}[]} things */
function surface(things) {
  return sum(things.map(({ width, height }) => (width + GAP) * (height + GAP)));
}

/** @param {number[]} numbers */
function sum(numbers) {
  return numbers.reduce((total, number) => total + number, 0);
}

/** @param {number[]} numbers */
function mean(numbers) {
  return numbers.length ? sum(numbers) / numbers.length : null;
}

/** @param {number[]} numbers */
function most(numbers) {
  return numbers.reduce((one, other) => Math.max(one, other), -Infinity);
}

/** @param {number[]} numbers */
function least(numbers) {
  return numbers.reduce((one, other) => Math.min(one, other), Infinity);
}
