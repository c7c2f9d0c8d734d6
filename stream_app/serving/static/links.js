// A video between those that lead to it and those that it leads to.

import { byId, compact, nameOf, shorten, showKeyed, svg } from "./dom.js";

export const LINKS_SHOWN = 8;
const MIDDLE = { x: 360, y: 125 };
const ROW = 30;
const REACH = 105; // from the middle to a column of neighbours
const THICKEST = 11;

export function showLinks(video, { incoming, outgoing }, choose) {
  const strongest = Math.max(...[...incoming, ...outgoing].map((link) => link.weight));
  const column = (links, side) =>
    links.map((link, place) => ({ ...link, side, y: MIDDLE.y + ROW * (place - (links.length - 1) / 2) }));
  const ends = [...column(incoming, -1), ...column(outgoing, 1)];

  const make = (end) => {
    const press = (event) => event.key === "Enter" && choose(end);
    const label = svg("text", { x: MIDDLE.x + end.side * (REACH + 12) }, shorten(nameOf(end), 38));
    const kind = end.side < 0 ? "in" : "out";
    const attributes = { class: `link ${kind}`, role: "button", tabindex: 0, click: () => choose(end), keydown: press };
    return svg("g", attributes, svg("title"), svg("path"), svg("circle", { cx: MIDDLE.x + end.side * REACH, r: 5 }), label);
  };
  const update = (group, end) => {
    const { side, y, weight } = end;
    const [tip, curve, dot, label] = group.children;
    const bend = MIDDLE.x + (side * REACH) / 2;
    tip.textContent = `${nameOf(end)}: weight ${compact(weight)}`;
    curve.setAttribute("d", `M${MIDDLE.x} ${MIDDLE.y}C${bend} ${MIDDLE.y} ${bend} ${y} ${MIDDLE.x + side * REACH} ${y}`);
    curve.setAttribute("stroke-width", 1 + (THICKEST - 1) * (weight / strongest || 0));
    dot.setAttribute("cy", y);
    label.setAttribute("y", y);
  };

  const [sides, middle] = byId("links").children;
  showKeyed(sides, ends, (end) => `${end.side} ${end.video_id}`, make, update);
  middle.classList.toggle("absent", !ends.length);
  byId("links-title").textContent = video ? `Links of ${nameOf(video)}` : "Links";
  byId("links-note").textContent = ends.length ? "Watched before, and after. Thicker is stronger" : "None yet";
}
