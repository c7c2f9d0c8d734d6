// The embeddings, flattened. Colour is the last tag; rings mark the chosen video and its list.

import { byId, html, idOf, isolate, nameOf, percent, shorten, showKeyed, svg } from "./dom.js";

const WIDTH = 480;
const HEIGHT = 250;
const MARGIN = 12;
const COLOURS = 7; // as many as the style sheet has
const LABELS = 12;
const LETTERS = 26;
const LETTER_WIDTH = 5.4;
const LINE = 11; // from a dot to its label

const xOf = (point) => WIDTH / 2 + point.x * (WIDTH / 2 - MARGIN);
const yOf = (point) => HEIGHT / 2 - point.y * (HEIGHT / 2 - MARGIN);

export function showMap({ points, variance }, choose) {
  const counts = new Map();
  for (const { tag } of points) if (tag) counts.set(tag, (counts.get(tag) ?? 0) + 1);
  const tags = [...counts.keys()].sort((a, b) => counts.get(b) - counts.get(a)).slice(0, COLOURS).sort();

  const make = (point) => svg("circle", { click: () => choose(point) }, svg("title"));
  const update = (dot, point) => {
    dot.firstChild.textContent = [nameOf(point), point.tag].filter(Boolean).map(isolate).join(" · ");
    dot.setAttribute("r", points.length > 200 ? 2.5 : 4);
    dot.setAttribute("cx", xOf(point));
    dot.setAttribute("cy", yOf(point));
    dot.dataset.colour = tags.indexOf(point.tag);
  };
  showKeyed(byId("dots"), points, idOf, make, update);
  byId("labels").replaceChildren(...labels(points));
  byId("legend").replaceChildren(...tags.map((tag, colour) => html("li", { "data-colour": colour }, html("bdi", {}, tag))));
  byId("map-note").textContent = points.length
    ? `A diagnostic only: 2 axes keep ${percent(variance)} of the variance`
    : "A diagnostic only. No embeddings yet";
}

// The most watched come first, and are named above or below, where that hides no dot and crowds no label.
function labels(points) {
  const dots = points.map((point) => ({ x: xOf(point), y: yOf(point) }));
  const placed = [];
  points.forEach((point, row) => {
    if (placed.length === LABELS) return;
    const text = shorten(nameOf(point), LETTERS);
    const reach = (text.length * LETTER_WIDTH) / 2;
    const x = Math.min(Math.max(dots[row].x, reach), WIDTH - reach);
    const clear = (y) =>
      dots.every((dot) => Math.abs(dot.x - x) > reach + 4 || Math.abs(dot.y - y) >= LINE - 1) &&
      placed.every((other) => Math.abs(other.x - x) > reach + other.reach || Math.abs(other.y - y) > 2 * LINE);
    const y = [dots[row].y - LINE, dots[row].y + LINE].find((y) => y > LINE / 2 && y < HEIGHT - LINE / 2 && clear(y));
    if (y) placed.push({ x, y, reach, text });
  });
  return placed.map(({ x, y, text }) => svg("text", { x, y }, isolate(text)));
}

export function markOnMap(chosen, neighbors) {
  const listed = new Set(neighbors.map(idOf));
  for (const dot of byId("dots").children) {
    dot.classList.toggle("chosen", dot.dataset.key === chosen);
    dot.classList.toggle("listed", listed.has(dot.dataset.key));
  }
}
