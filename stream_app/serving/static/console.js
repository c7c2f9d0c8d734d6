// The console's state, and what is fetched when.

import { addTitles, ask, setToken } from "./api.js";
import { addToCharts, clearCharts } from "./charts.js";
import { byId, compact, html, nameOf } from "./dom.js";
import { LINKS_SHOWN, showLinks } from "./links.js";
import { showEvidence, showHistory, showVideos } from "./lists.js";
import { markOnMap, showMap } from "./map.js";

const BEAT = 1000; // milliseconds between refreshes
const SLOW_BEATS = 10; // the map, the search and the publishers cost more and change less
const TYPING_PAUSE = 150;
const HISTORY_KEPT = 50;
const STEPS_SHOWN = 3;

const state = { publisher: "", video: null, neighbors: [], history: [], locked: false };
const problems = new Map();

// A panel fetches, then shows. An answer is dropped if the panel has been asked again, or the publisher changed.
function panel(fetchIt, show) {
  let newest = 0;
  return async function refresh(subject) {
    const [turn, publisher] = [++newest, state.publisher];
    const current = () => turn === newest && publisher === state.publisher;
    try {
      const answer = await fetchIt(publisher, subject);
      if (!current()) return;
      problems.delete(refresh);
      show(answer);
    } catch (error) {
      if (!current()) return;
      problems.set(refresh, error.status ? error.message : "the server does not answer");
      if (error.status === 401) lock();
    }
    const [problem] = problems.values();
    byId("notice").hidden = !problem;
    byId("notice").textContent = problem ? `Not up to date: ${problem}` : "";
  };
}

const refreshPublishers = panel(
  () => ask("publishers"),
  ({ publishers, complete }) => {
    const picker = byId("publisher");
    const names = complete || publishers.includes(state.publisher) ? publishers : [...publishers, state.publisher];
    if (picker.length !== names.length || names.some((name, place) => picker.options[place].value !== name)) {
      picker.replaceChildren();
      for (const name of names) picker.append(html("option", { value: name }, name));
    }
    if (!names.includes(state.publisher)) openPublisher(names.find((name) => name === "default") ?? names[0] ?? "");
    picker.value = state.publisher;
  },
);

const refreshSearch = panel(
  (publisher) => ask("search", { publisher, q: byId("search").value, k: 50 }),
  ({ videos }) => {
    showVideos(byId("results"), videos, { choose, current: state.video?.video_id });
    if (!state.video && videos.length) openVideo(videos[0]);
  },
);

const refreshVideo = panel(
  async (publisher) => {
    const video = state.video?.video_id;
    if (video === undefined) return null;
    const [{ neighbors }, links] = await Promise.all([
      ask(byId("kind").querySelector(":checked").value, { publisher, video }),
      ask("links", { publisher, video, k: LINKS_SHOWN }),
    ]);
    await addTitles(publisher, neighbors, links.incoming, links.outgoing);
    return { neighbors, links };
  },
  showVideo,
);

const refreshPersonal = panel(
  async (publisher) => {
    const watched = state.history.map((video) => video.video_id);
    const { neighbors } = await ask("recommendations", { publisher, watched });
    await addTitles(publisher, neighbors);
    return neighbors;
  },
  (neighbors) => showVideos(byId("personal"), neighbors, { choose }),
);

const refreshMap = panel(
  (publisher) => ask("map", { publisher }),
  (map) => {
    showMap(map, choose);
    markOnMap(state.video, state.neighbors);
  },
);

const refreshActivity = panel(
  (publisher) => ask("activity", { publisher }),
  (activity) => {
    addToCharts(activity);
    document.body.classList.toggle("unwatched", activity.videos > 0 && activity.events === 0);
    const totals = { events: activity.events, videos: activity.videos, links: activity.edges, viewers: activity.viewers };
    const parts = Object.entries(totals).map(([name, total]) => `${compact(total)} ${name}`);
    byId("totals").textContent = [...parts, `version ${activity.version}`].join(" · ");
  },
);

const explain = panel(
  async (publisher, neighbor) => {
    const { video } = state;
    const evidence = await ask("explain", { publisher, video: video.video_id, neighbor: neighbor.video_id });
    const strongest = Object.entries(evidence.two_steps).sort(([, a], [, b]) => b - a);
    const steps = strongest.slice(0, STEPS_SHOWN).map(([id]) => ({ video_id: id }));
    await addTitles(publisher, steps);
    return [`${nameOf(video)} → ${nameOf(neighbor)}`, evidence, steps.map(nameOf)];
  },
  (parts) => showEvidence(...parts),
);

function showVideo(answer) {
  state.neighbors = answer?.neighbors ?? [];
  byId("video-title").textContent = state.video ? nameOf(state.video) : "No video chosen";
  showVideos(byId("list"), state.neighbors, { choose, explain });
  showLinks(state.video, answer?.links ?? { incoming: [], outgoing: [] }, choose);
  markOnMap(state.video, state.neighbors);
}

// A click is a play: it opens the video, and puts it last in the history.
function choose(video) {
  openVideo(video);
  setHistory([...historyWithout(video), video].slice(-HISTORY_KEPT));
}

const historyWithout = (video) => state.history.filter((other) => other.video_id !== video.video_id);

function setHistory(videos) {
  state.history = videos;
  showHistory(videos, (video) => setHistory(historyWithout(video)));
  if (state.publisher) refreshPersonal();
}

function openVideo(video) {
  state.video = video;
  for (const row of byId("results").children) row.classList.toggle("current", row.dataset.key === video.video_id);
  byId("list").scrollTop = 0;
  refreshVideo();
}

function openPublisher(publisher) {
  Object.assign(state, { publisher, video: null });
  problems.clear();
  for (const id of ["results", "personal", "totals"]) byId(id).replaceChildren();
  byId("search").value = "";
  clearCharts();
  showMap({ points: [] });
  showVideo(null);
  setHistory([]);
  if (publisher) for (const refresh of [refreshSearch, refreshMap, refreshActivity]) refresh();
}

function lock() {
  if (!state.locked) byId("token-dialog").showModal();
  state.locked = true;
}

async function beat(count) {
  if (!document.hidden && !state.locked) {
    const slow = count % SLOW_BEATS === 0;
    const due = slow || !state.publisher ? [refreshPublishers] : [];
    if (slow) problems.delete(explain); // nothing asks it again
    if (state.publisher) due.push(refreshActivity, refreshVideo, refreshPersonal);
    if (state.publisher && (slow || !state.video)) due.push(refreshSearch, refreshMap);
    await Promise.all(due.map((refresh) => refresh()));
  }
  setTimeout(beat, BEAT, count + 1);
}

let typing;
byId("search").addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(refreshSearch, TYPING_PAUSE);
});
byId("publisher").addEventListener("change", (event) => openPublisher(event.target.value));
byId("kind").addEventListener("change", refreshVideo);
byId("history-clear").addEventListener("click", () => setHistory([]));
byId("token-open").addEventListener("click", () => byId("token-dialog").showModal());
byId("token-dialog").addEventListener("submit", () => {
  setToken(byId("token").value.trim());
  byId("token").value = "";
  byId("publisher").replaceChildren();
  state.locked = false;
  openPublisher("");
  refreshPublishers();
});

openPublisher("");
beat(0);
