// The embeddings, flattened. Colour is the last tag; rings mark the chosen video and its list.

import { byId, html, nameOf, percent, shorten, showKeyed, svg } from "./dom.js";

const WIDTH = 480;
const HEIGHT = 250;
const MARGIN = 12;
const COLOURS = 7; // as many as the style sheet has
const LABELS = 10;
const LABEL = { letters: 22, width: 125, height: 22 }; // the room that one takes

const xOf = (point) => WIDTH / 2 + point.x * (WIDTH / 2 - MARGIN);
const yOf = (point) => HEIGHT / 2 - point.y * (HEIGHT / 2 - MARGIN);

export function showMap({ points, variance }, choose) {
  const counts = new Map();
  for (const { tag } of points) if (tag) counts.set(tag, (counts.get(tag) ?? 0) + 1);
  const tags = [...counts.keys()].sort((a, b) => counts.get(b) - counts.get(a)).slice(0, COLOURS).sort();

  const make = (point) => svg("circle", { click: () => choose(point) }, svg("title"));
  const update = (dot, point) => {
    dot.firstChild.textContent = [nameOf(point), point.tag].filter(Boolean).join(" · ");
    dot.setAttribute("r", points.length > 200 ? 2.5 : 4);
    dot.setAttribute("cx", xOf(point));
    dot.setAttribute("cy", yOf(point));
    dot.dataset.colour = tags.indexOf(point.tag);
  };
  showKeyed(byId("dots"), points, (point) => point.video_id, make, update);
  byId("labels").replaceChildren(...labels(points));
  byId("legend").replaceChildren(...tags.map((tag, colour) => html("li", { "data-colour": colour }, tag)));
  byId("map-note").textContent = points.length
    ? `A diagnostic only: 2 axes keep ${percent(variance)} of the variance`
    : "A diagnostic only. No embeddings yet";
}

// The most watched come first, and are named where there is room.
function labels(points) {
  const placed = [];
  for (const point of points) {
    const x = Math.min(Math.max(xOf(point), LABEL.width / 2), WIDTH - LABEL.width / 2);
    const y = yOf(point) + (yOf(point) < 2 * MARGIN ? 16 : -8);
    const free = placed.every((other) => Math.abs(other.x - x) > LABEL.width || Math.abs(other.y - y) > LABEL.height);
    if (free && placed.length < LABELS) placed.push({ x, y, text: shorten(nameOf(point), LABEL.letters) });
  }
  return placed.map(({ x, y, text }) => svg("text", { x, y, "text-anchor": "middle" }, text));
}

export function markOnMap(video, neighbors) {
  const listed = new Set(neighbors.map((neighbor) => neighbor.video_id));
  for (const dot of byId("dots").children) {
    dot.classList.toggle("chosen", dot.dataset.key === video?.video_id);
    dot.classList.toggle("listed", listed.has(dot.dataset.key));
  }
}
