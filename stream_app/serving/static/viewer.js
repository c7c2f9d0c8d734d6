// What one viewer sees: a real viewer's history and page, or the list for a made-up history.

import { addTitles, get, post } from "./api.js";
import { byId, html, idOf, nameOf, percent, setText, showKeyed } from "./dom.js";
import { explain } from "./evidence.js";
import { nameButton, showName, showRanked } from "./lists.js";
import { panel } from "./panel.js";
import { go, onChange, place } from "./place.js";
import { named } from "./sentences.js";

const FIELDS = ["viewer", "scenario", "country"]; // of the form, and of the place
const PLAYS_SHOWN = 100;
const ROW_LENGTH = 5;
// The rows of the page, each with the kind of list whose evidence explains it.
const ROWS = {
  continue: { name: "Continue watching", explainedAs: "recommend" },
  "for-you": { name: "For you", explainedAs: "recommend" },
  "because-you-watched": { name: "Because you watched", explainedAs: "similar" },
  trending: { name: "Trending", explainedAs: "trending" },
  new: { name: "New", explainedAs: "trending", sentence: ["It is among the videos that were published last."] },
};

const when = new Intl.DateTimeFormat("en", { dateStyle: "medium", timeStyle: "short", hourCycle: "h23" });

let shown = []; // each list on show, with its `neighbors`. The first is the one that ranks every video

const requestOf = ({ publisher, viewer, scenario, country }) => ({
  publisher,
  country,
  ...(viewer && { viewer }),
  ...(scenario && { scenario }),
});

async function loadMadeUp(at) {
  const request = { ...requestOf(at), watched: at.watched };
  const videos = at.watched.map((id) => ({ video_id: id }));
  const { neighbors } = await post("recommendations", request);
  await addTitles(at.publisher, neighbors, videos);
  return { request, videos, neighbors };
}

function showMadeUp({ request, videos, neighbors }) {
  const list = { name: "For a viewer", request, neighbors, history: videos.map(idOf) };
  shown = [list];
  const make = (video) => {
    const remove = () => go({ watched: place.watched.filter((id) => id !== idOf(video)) });
    return html("li", {}, named(video), html("button", { type: "button", "aria-label": `Remove ${nameOf(video)}`, click: remove }, "×"));
  };
  const chips = byId("history");
  const last = chips.lastChild;
  showKeyed(chips, videos, idOf, make);
  if (chips.lastChild !== last) chips.scrollTop = chips.scrollHeight;
  showRanked(byId("personal"), neighbors, (video) => explain(list, video));
}

// A page, unlike a list of recommendations, is not recorded as shown to the viewer in an experiment.
async function loadKnown(at) {
  const request = requestOf(at);
  const [history, { rows }] = await Promise.all([
    get("history", { publisher: at.publisher, viewer: at.viewer }),
    post("page", { ...request, rows: Object.keys(ROWS).map((kind) => ({ kind, k: ROW_LENGTH })) }),
  ]);
  const plays = history.plays.slice(-PLAYS_SHOWN);
  await addTitles(at.publisher, plays, rows.filter(idOf), ...rows.map((row) => row.neighbors));
  return { request, plays, rows };
}

function showKnown({ request, plays, rows }) {
  showPlays(plays);
  const listOf = ({ kind, neighbors, video_id: video }) => {
    const { name, sentence, explainedAs } = ROWS[kind];
    const history = explainedAs === "recommend" ? plays.map(idOf) : undefined;
    return { name, sentence, neighbors, history, request: { ...request, kind: explainedAs, video, k: ROW_LENGTH } };
  };
  shown = [rows.find((row) => row.kind === "for-you"), ...rows].map(listOf);
  const make = (row) => html("section", {}, html("h3", {}, `${ROWS[row.kind].name} `, html("bdi")), html("ol", { class: "videos ranked" }));
  const update = (section, row) => {
    setText(section.firstChild.lastChild, nameOf(row) ?? "");
    showRanked(section.lastChild, row.neighbors, (video) => explain(listOf(row), video));
  };
  showKeyed(byId("page"), rows.filter((row) => row.neighbors.length), (row) => row.kind, make, update);
}

function showPlays(plays) {
  const make = (play) => html("li", {}, nameButton(play), html("span", { class: "played" }));
  const update = (row, play) => {
    showName(row.firstChild, play);
    const progress = play.progress === null ? [] : [percent(play.progress)];
    setText(row.lastChild, [...progress, when.format(play.timestamp * 1000)].join(" · "));
  };
  const numbered = plays.map((play, place) => ({ ...play, key: `${place} ${idOf(play)}` }));
  showKeyed(byId("plays"), numbered.reverse(), (play) => play.key, make, update);
  byId("plays").dataset.empty = "The model has no plays of this viewer, so this is a newcomer's page.";
}

// Why the chosen video is in the list that has it, or else why it is not in the viewer's own list.
function explainChosen() {
  for (const list of shown) {
    const index = list.neighbors.map(idOf).indexOf(place.video);
    if (index >= 0) return explain(list, { ...list.neighbors[index], rank: index + 1 });
  }
  if (shown.length && place.video) explain(shown[0], { video_id: place.video, title: byId("video-title").textContent });
}

for (const name of FIELDS) onChange([name], () => (byId(name).value = place[name]));

onChange(["publisher", ...FIELDS], () => {
  shown = [];
  for (const id of ["history", "personal", "plays", "page"]) byId(id).replaceChildren();
  delete byId("plays").dataset.empty;
  byId("known").hidden = !place.viewer;
  byId("made-up").hidden = Boolean(place.viewer);
});

panel({
  follows: ["publisher", ...FIELDS, "watched"],
  seconds: () => 1,
  load: (at) => (at.viewer ? loadKnown(at) : loadMadeUp(at)),
  show: (answer) => (answer.rows ? showKnown(answer) : showMadeUp(answer)),
});

panel({
  follows: ["publisher"],
  seconds: () => 60,
  load: ({ publisher }) => get("scenarios", { publisher }),
  show: ({ scenarios }) => byId("scenarios").replaceChildren(...scenarios.map((value) => html("option", { value }))),
});

byId("viewer-form").addEventListener("submit", (event) => {
  event.preventDefault();
  go(Object.fromEntries(FIELDS.map((name) => [name, byId(name).value.trim()])));
});
byId("history-clear").addEventListener("click", () => go(place.viewer ? { viewer: "" } : { watched: [] }));
byId("why-not").addEventListener("click", explainChosen);
