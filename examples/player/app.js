// A small video service: a home page of rows, and a player with an end screen. Titles are only ever set as text.

import { Cowatch } from "./cowatch.js";

const FIELDS = ["title", "image", "stream"];
const ROWS = [
  { kind: "continue", k: 6, heading: "Continue watching" },
  { kind: "for-you", k: 9, heading: "For you" },
  { kind: "because-you-watched", k: 8, heading: "Because you watched" },
  { kind: "trending", k: 8, heading: "Trending now" },
  { kind: "new", k: 8, heading: "New" },
];
const END_SCREEN_VIDEOS = 3;
const AUTOPLAY_SECONDS = 5;
const FLUSH_WAIT_MS = 300;

const cowatch = new Cowatch(await (await fetch("config.json")).json());
const $ = (selector, within = document) => within.querySelector(selector);
const video = $("video");
const positions = JSON.parse(localStorage.positions ?? "{}"); // how far each video was watched, from 0 to 1
let view = new AbortController(); // aborted when the viewer goes elsewhere
let isAutoplay = false;

const onLeaving = (signal, action) => signal.addEventListener("abort", action);
const titleOf = (item) => item.fields.title ?? item.video_id;
const linkTo = (item) => `#${new URLSearchParams({ watch: item.video_id })}`;
const copyOf = (template) => $(template).content.firstElementChild.cloneNode(true);

/** A key cannot read the catalogue, but a list of one candidate carries that video's fields. */
async function lookUp(id) {
  const [item] = await cowatch.list("trending", { candidates: [id], exclude_watched: false, fields: FIELDS });
  return item;
}

function card(item) {
  const element = copyOf("#card");
  $("a", element).href = linkTo(item);
  $("img", element).src = item.fields.image ?? "";
  $(".title", element).textContent = titleOf(item);
  $("progress", element).value = positions[item.video_id] ?? 0;
  $("progress", element).hidden = !positions[item.video_id];
  $("button", element).onclick = () => {
    element.classList.add("dismissed");
    cowatch.feedback("dislike", item.video_id);
  };
  return element;
}

function showList(list, items, signal) {
  list.replaceChildren(...items.map(card));
  onLeaving(signal, cowatch.observe([...list.children], items.map((item) => item.video_id)));
}

async function showHome(signal) {
  const rows = await cowatch.page(ROWS.map(({ kind, k }) => ({ kind, k })), { fields: FIELDS });
  const sources = await Promise.all(rows.map((row) => row.video_id && lookUp(row.video_id)));
  if (signal.aborted) return;

  const featured = rows.find((row) => row.kind === "for-you").neighbors.shift();
  $("#featured").hidden = !featured;
  if (featured) {
    $("#featured img").src = featured.fields.image ?? "";
    $("#featured h1").textContent = titleOf(featured);
    $("#featured a").href = linkTo(featured);
    onLeaving(signal, cowatch.observe([$("#featured")], [featured.video_id]));
  }
  $("#rows").replaceChildren();
  rows.forEach((row, place) => {
    if (!row.neighbors.length) return;
    const section = copyOf("#row");
    section.dataset.kind = row.kind;
    $("h2", section).textContent = ROWS[place].heading + (sources[place] ? ` ${titleOf(sources[place])}` : "");
    showList($("ul", section), row.neighbors, signal);
    $("#rows").append(section);
  });
  $("#home").hidden = false;
}

async function showVideo(id, autoplay, signal) {
  const [item, next] = await Promise.all([lookUp(id), cowatch.list("up-next", { video: id, k: 6, fields: FIELDS })]);
  if (signal.aborted) return;
  if (!item?.fields.stream) throw new Error("This video is not available.");

  $("#watch h1").textContent = titleOf(item);
  showList($("#up-next"), next, signal);
  const verdicts = document.querySelectorAll("[data-verdict]");
  for (const button of verdicts) {
    button.ariaPressed = false;
    button.onclick = () => {
      verdicts.forEach((other) => (other.ariaPressed = other === button));
      cowatch.feedback(button.dataset.verdict, id);
    };
  }

  const on = (type, listener) => video.addEventListener(type, listener, { signal });
  on("loadedmetadata", () => (video.currentTime = (positions[id] ?? 0) * video.duration));
  on("timeupdate", () => {
    if (!video.duration) return; // another video is loading
    positions[id] = video.ended ? undefined : video.currentTime / video.duration;
    localStorage.positions = JSON.stringify(positions);
  });
  on("ended", () => showEndScreen(id, signal).catch(showError));
  onLeaving(signal, cowatch.track(video, id, { autoplay }));
  onLeaving(signal, () => video.pause());
  video.poster = item.fields.image ?? "";
  video.src = item.fields.stream;
  $("#watch").hidden = false;
}

/** It asks again, since the viewer may have disliked some of the list meanwhile. */
async function showEndScreen(id, signal) {
  const items = await cowatch.list("up-next", { video: id, k: END_SCREEN_VIDEOS, fields: FIELDS });
  if (signal.aborted || !items.length) return;
  const screen = new AbortController();
  const close = () => screen.abort();
  onLeaving(signal, close);
  video.addEventListener("play", close, { signal: screen.signal });
  $("#replay").onclick = () => video.play();

  let seconds = AUTOPLAY_SECONDS;
  const count = () => {
    $("#seconds").textContent = seconds;
    if (seconds-- > 0) return;
    isAutoplay = true;
    location.hash = linkTo(items[0]);
  };
  const timer = setInterval(count, 1000);
  const cancel = () => {
    clearInterval(timer);
    $("#countdown").hidden = true;
  };
  count();
  showList($("#end-screen ul"), items, screen.signal);
  $("#cancel").onclick = cancel;
  $("#end-screen li button").addEventListener("click", cancel); // the first is the one that would play
  $("#end-screen").hidden = $("#countdown").hidden = video.controls = false;
  onLeaving(screen.signal, () => {
    cancel();
    $("#end-screen").hidden = video.controls = true;
  });
}

function showError(error) {
  $("#error").textContent = error.message;
  $("#error").hidden = false;
}

async function route() {
  view.abort();
  const { signal } = (view = new AbortController());
  const id = new URLSearchParams(location.hash.slice(1)).get("watch");
  const autoplay = isAutoplay;
  isAutoplay = false;
  $("#error").hidden = $(id ? "#home" : "#watch").hidden = true;
  scrollTo(0, 0);
  // So that the next lists can know what just happened. An outage must not hold the page up.
  await Promise.race([cowatch.flush(), new Promise((resolve) => setTimeout(resolve, FLUSH_WAIT_MS))]);
  await (id ? showVideo(id, autoplay, signal) : showHome(signal));
}

addEventListener("hashchange", () => route().catch(showError));
route().catch(showError);
