// Elements are made here and nowhere else. Strings become text nodes, so titles and ids are never markup.

export const byId = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Shows one child for each item. A child whose key stays is kept, so a refresh loses no click.
// Moving an element takes its focus, so the others move around the focused one. If it goes, the focus keeps its place.
export function showKeyed(parent, items, keyOf, make, update = () => {}) {
  const children = [...parent.children];
  const old = new Map(children.map((child) => [child.dataset.key, child]));
  const focused = children.find((child) => child.contains(document.activeElement));
  const wanted = items.map((item) => {
    const child = old.get(keyOf(item)) ?? make(item);
    child.dataset.key = keyOf(item);
    update(child, item);
    return child;
  });
  const kept = new Set(wanted);
  for (const child of children) if (!kept.has(child)) child.remove();
  let next = null;
  for (const child of wanted.toReversed()) {
    const isInPlace = child.parentNode === parent && child.nextSibling === next;
    if (child !== focused && !isInPlace) parent.insertBefore(child, next);
    next = child;
  }
  if (focused && !kept.has(focused)) {
    const heir = wanted[children.indexOf(focused)] ?? wanted.at(-1);
    heir?.querySelector("button")?.focus({ preventScroll: true });
  }
}

// Leaves the same text alone, so that a refresh does not end its selection.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export const idOf = (video) => video.video_id;
export const nameOf = (video) => video.title || video.video_id;

// Like <bdi>, for where there can be only text: right-to-left words do not reorder what is beside them.
export const isolate = (text) => `\u2068${text}\u2069`;

export function shorten(text, length) {
  const letters = [...text];
  return letters.length > length ? `${letters.slice(0, length - 1).join("")}…` : text;
}

export const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
export const percent = new Intl.NumberFormat("en", { style: "percent", maximumFractionDigits: 1 }).format;
