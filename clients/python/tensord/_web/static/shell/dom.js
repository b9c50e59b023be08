// Builds the page from nodes. Strings only ever become text, never markup.

/** `props` are DOM properties, or attributes where the name has a dash. */
export function el(tag, props = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = document.createElement(name);
  if (classes.length) node.className = classes.join(" ");
  for (const [key, value] of Object.entries(props)) {
    if (key.includes("-")) node.setAttribute(key, value);
    else node[key] = value;
  }
  node.append(...children);
  return node;
}

/** Leaves equal text alone, so that a live update does not drop the user's selection. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

const withBreaks = (text) =>
  text
    .split(/(?<=[_,])/)
    .flatMap((part) => [el("wbr"), part])
    .slice(1);

/**
 * The one way to show a name. It wraps, by choice after a separator, and is never cut, so it needs
 * no pointer to be read. Each part between slashes has the direction of its own first letter.
 */
export function nameNode(text, tag = "span", props = {}) {
  const [first, ...later] = text.split("/").map(withBreaks);
  const rest = later.flatMap((part) => ["/", el("wbr"), el("bdi", {}, ...part)]);
  return el(`${tag}.name`, { dir: "auto", ...props }, ...first, ...rest);
}

export function swatch(colour) {
  const node = el("span.swatch");
  node.style.background = colour;
  return node;
}

/**
 * Returns a function that makes `parent` show a list of keys. `create(key)` gives
 * `{node, update?, destroy?}`. A key keeps its node, and so its focus, for as long as it is listed.
 */
export function keyedList(parent, create) {
  const parts = new Map();
  return (keys) => {
    const wanted = new Set(keys);
    for (const [key, part] of parts) {
      if (wanted.has(key)) continue;
      part.destroy?.();
      part.node.remove();
      parts.delete(key);
    }
    const focused = document.activeElement;
    let next = parent.firstChild;
    for (const key of wanted) {
      if (!parts.has(key)) parts.set(key, create(key));
      const part = parts.get(key);
      if (part.node === next) next = next.nextSibling;
      else parent.insertBefore(part.node, next);
      part.update?.();
    }
    if (focused !== document.activeElement) focused?.focus({ preventScroll: true });
  };
}

/** Makes the last cells of a table row show `cells`, each `{text, title?, className?}`. */
export function setCells(row, cells, { skip = 0, tag = "td" } = {}) {
  while (row.cells.length > skip + cells.length) row.lastChild.remove();
  cells.forEach(({ text, title = text, className = "" }, index) => {
    const cell = row.cells[skip + index] ?? row.appendChild(el(tag));
    setText(cell, text);
    Object.assign(cell, { title, className });
  });
}

/** A table that scrolls within its frame. `head` is a row. */
export const scrollingTable = (name, head, body) =>
  el("div.scroller", {}, el(`table.${name}`, {}, el("thead", {}, head), body));

/** The heading of one thing's page, after the link `back` to their list. */
export const trail = (back, name) =>
  el("h2.trail", {}, back, el("span", {}, nameNode(name, "bdi")));
