// The console's panels, other than the viewer's: what each loads, and when.

import { addTitles, get } from "./api.js";
import { addToCharts, breakCharts, clearCharts, drawCharts } from "./charts.js";
import { byId, compact, html, idOf, nameOf, setText, showKeyed } from "./dom.js";
import { explain } from "./evidence.js";
import { LINKS_SHOWN, showLinks } from "./links.js";
import { choose, showRanked, showVideos } from "./lists.js";
import { markOnMap, showMap } from "./map.js";
import { panel, refreshAll } from "./panel.js";
import { START, announce, go, onChange, place } from "./place.js";
import { watchTokenDialog } from "./token.js";
import "./viewer.js";

const SLOW = 10; // seconds between refreshes of what costs more and changes less
const TYPING_PAUSE = 150; // milliseconds
const RESULTS_SHOWN = 50;
const LIST_NAMES = { "up-next": "Up next", similar: "Similar" };

let listed = []; // the chosen video's list
let typing;
let opensFirstResult = false;

const defaultOf = (publishers) => publishers.find((name) => name === "default") ?? publishers[0] ?? "";

panel({
  follows: ["publisher"],
  needsPublisher: false,
  seconds: () => (place.publisher ? SLOW : 1),
  load: () => get("publishers"),
  show({ publishers }) {
    if (!place.publisher) go({ publisher: defaultOf(publishers) }, { replace: true });
    const names = [...new Set([...publishers, place.publisher])].filter(Boolean);
    showKeyed(byId("publisher"), names, String, (name) => html("option", { value: name }, name));
    byId("publisher").value = place.publisher;
  },
});

onChange(["publisher"], () => {
  for (const id of ["results", "totals"]) byId(id).replaceChildren();
  byId("absent").hidden = true;
  showVideo(null);
});

onChange(["q"], () => (byId("search").value = place.q));

const refreshSearch = panel({
  follows: ["publisher", "q"],
  seconds: () => (place.video ? SLOW : 1),
  reset: () => (byId("results").scrollTop = 0),
  load: ({ publisher, q }) => get("search", { publisher, q, k: RESULTS_SHOWN }),
  show({ videos }) {
    showVideos(byId("results"), videos);
    if (videos.length && opensFirstResult) choose(videos[0]);
    else if (videos.length && !place.video) go({ video: idOf(videos[0]) }, { replace: true });
    opensFirstResult = false;
    markChosen();
  },
  failed: () => (opensFirstResult = false),
});

panel({
  follows: ["publisher", "video", "kind"],
  seconds: () => 1,
  reset() {
    byId("kind").querySelector(`[value="${place.kind}"]`).checked = true;
    byId("list").scrollTop = 0;
    markChosen();
  },
  async load({ publisher, video, kind }) {
    if (!video) return null;
    const chosen = { video_id: video };
    const [{ neighbors }, links] = await Promise.all([
      get(kind, { publisher, video }),
      get("links", { publisher, video, k: LINKS_SHOWN }),
    ]);
    await addTitles(publisher, [chosen], neighbors, links.incoming, links.outgoing);
    return { chosen, neighbors, links, list: { name: LIST_NAMES[kind], request: { publisher, video, kind } } };
  },
  show: showVideo,
});

function showVideo(answer) {
  const { chosen, neighbors = [], links = { incoming: [], outgoing: [] }, list } = answer ?? {};
  listed = neighbors;
  setText(byId("video-title"), chosen ? nameOf(chosen) : "No video chosen");
  setText(byId("video-id"), chosen ? noteOn(chosen) : "");
  setText(byId("links-title"), chosen ? nameOf(chosen) : "no video");
  showRanked(byId("list"), neighbors, (video) => explain(list, video));
  showLinks(links);
  markChosen();
}

function noteOn(video) {
  if (video.title === undefined) return "Unknown, or not available";
  return video.title ? idOf(video) : "";
}

function markChosen() {
  for (const row of byId("results").children) row.classList.toggle("current", row.dataset.key === place.video);
  markOnMap(place.video, listed);
}

panel({
  follows: ["publisher"],
  seconds: () => (byId("dots").firstChild ? SLOW : 2),
  reset: () => showMap({ points: [] }),
  load: ({ publisher }) => get("map", { publisher }),
  show(map) {
    const isPointedAt = byId("dots").firstChild && matchMedia("(hover: hover)").matches && byId("map").matches(":hover");
    if (!isPointedAt) showMap(map, choose);
    markChosen();
  },
});

panel({
  follows: ["publisher"],
  seconds: () => 1,
  reset: clearCharts,
  load: ({ publisher }) => get("activity", { publisher }),
  show(activity) {
    const { events, videos, edges: links, viewers, version } = activity;
    addToCharts(activity);
    document.body.classList.toggle("unwatched", videos > 0 && events === 0);
    const totals = Object.entries({ events, videos, links, viewers }).map(([name, total]) => `${compact(total)} ${name}`);
    setText(byId("totals"), [...totals, `version ${version}`].join(" · "));
    showAbsence(events === 0 && videos === 0);
  },
  failed: breakCharts,
});
setInterval(drawCharts, 1000); // also while a request hangs

function showAbsence(isAbsent) {
  if (byId("absent").hidden === !isAbsent) return;
  byId("absent").hidden = !isAbsent;
  byId("absent").replaceChildren(
    "This server has no events or videos of the publisher “",
    html("bdi", {}, place.publisher),
    "”. If it should have, check that the name in the address, or under [serving.publisher_tokens], is the publisher_id of your events.",
  );
}

function search() {
  clearTimeout(typing);
  go({ q: byId("search").value }, { replace: true });
}

byId("search").addEventListener("input", () => {
  opensFirstResult = false;
  clearTimeout(typing);
  typing = setTimeout(search, TYPING_PAUSE);
});
byId("search-form").addEventListener("submit", (event) => {
  event.preventDefault();
  opensFirstResult = true;
  search();
  refreshSearch(); // the results on show may be those of an earlier text
});
byId("publisher").addEventListener("change", (event) => go({ ...START, publisher: event.target.value }));
byId("kind").addEventListener("change", (event) => go({ kind: event.target.value }));

// The first click of a double click changes what is under the pointer, so the second would hit something else.
addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !event.target.closest("button, circle")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);

watchTokenDialog(({ publishers, complete }) => {
  if (place.publisher && complete && !publishers.includes(place.publisher)) go({ ...START, publisher: defaultOf(publishers) });
  refreshAll();
});

announce();
