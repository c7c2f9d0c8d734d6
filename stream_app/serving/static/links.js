// A video between those that lead to it and those that it leads to.

import { byId, compact, html, idOf, isolate, nameOf, showKeyed, svg } from "./dom.js";
import { nameButton, showName } from "./lists.js";

export const LINKS_SHOWN = 8;
const THICKEST = 11;

export function showLinks({ incoming, outgoing }) {
  const strongest = Math.max(...[...incoming, ...outgoing].map((link) => link.weight));
  showSide(byId("incoming"), incoming, strongest);
  showSide(byId("outgoing"), outgoing, strongest);
}

// The drawing is one unit wide and one unit high for each row, and is stretched to the height of the list.
function showSide(side, links, strongest) {
  const [list, drawing] = side.children;
  const update = (row, link) => {
    showName(row.firstChild, link);
    row.firstChild.title = `${isolate(nameOf(link))}: weight ${compact(link.weight)}`;
  };
  showKeyed(list, links, idOf, (link) => html("li", {}, nameButton(link)), update);
  const middle = links.length / 2;
  const curve = ({ weight }, row) =>
    svg("path", {
      d: `M0 ${middle}C0.5 ${middle} 0.5 ${row + 0.5} 1 ${row + 0.5}`,
      "stroke-width": 1 + (THICKEST - 1) * (weight / strongest || 0),
    });
  drawing.setAttribute("viewBox", `0 0 1 ${links.length}`);
  drawing.replaceChildren(...links.map(curve));
}
