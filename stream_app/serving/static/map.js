// The embeddings, flattened. Colour is the first tag; rings mark the chosen video and its list.

import { byId, html, nameOf, percent, showKeyed, svg } from "./dom.js";

const WIDTH = 480;
const HEIGHT = 250;
const MARGIN = 12;
const COLOURS = 7; // as many as the style sheet has

export function showMap({ points, variance }, choose) {
  const counts = new Map();
  for (const { tag } of points) if (tag) counts.set(tag, (counts.get(tag) ?? 0) + 1);
  const tags = [...counts.keys()].sort((a, b) => counts.get(b) - counts.get(a)).slice(0, COLOURS).sort();

  const make = (point) => svg("circle", { click: () => choose(point) }, svg("title"));
  const update = (dot, point) => {
    dot.firstChild.textContent = [nameOf(point), point.tag].filter(Boolean).join(" · ");
    dot.setAttribute("r", points.length > 200 ? 2.5 : 4);
    dot.setAttribute("cx", WIDTH / 2 + point.x * (WIDTH / 2 - MARGIN));
    dot.setAttribute("cy", HEIGHT / 2 - point.y * (HEIGHT / 2 - MARGIN));
    dot.dataset.colour = tags.indexOf(point.tag);
  };
  showKeyed(byId("map"), points, (point) => point.video_id, make, update);
  byId("legend").replaceChildren(...tags.map((tag, colour) => html("li", { "data-colour": colour }, tag)));
  byId("map-note").textContent = points.length
    ? `A diagnostic only: 2 axes keep ${percent(variance)} of the variance`
    : "A diagnostic only. No embeddings yet";
}

export function markOnMap(video, neighbors) {
  const listed = new Set(neighbors.map((neighbor) => neighbor.video_id));
  for (const dot of byId("map").children) {
    dot.classList.toggle("chosen", dot.dataset.key === video?.video_id);
    dot.classList.toggle("listed", listed.has(dot.dataset.key));
  }
}
