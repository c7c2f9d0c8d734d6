// Rows of videos, and what a click on one does.

import { byId, html, idOf, nameOf, setText, showKeyed } from "./dom.js";
import { go, place } from "./place.js";

const HISTORY_KEPT = 50;

// Opens the video. Unless a real viewer is shown, it also counts as a play of the made-up history.
export function choose(video) {
  const id = idOf(video);
  const watched = [...place.watched.filter((other) => other !== id), id].slice(-HISTORY_KEPT);
  go(place.viewer ? { video: id } : { video: id, watched });
  byId("video-card").scrollIntoView({ block: "nearest" });
}

export const nameButton = (video) =>
  html("button", { class: "video", type: "button", click: () => choose(video) }, html("bdi"));

export function showName(button, video) {
  setText(button.firstChild, nameOf(video));
  button.title = nameOf(video);
}

export function showVideos(list, videos) {
  const update = (row, video) => showName(row.firstChild, video);
  showKeyed(list, videos, idOf, (video) => html("li", {}, nameButton(video)), update);
}

// A click on a reason calls `explain` with the video as it is listed then, and with its `rank`.
export function showRanked(list, neighbors, explain) {
  const make = (video) => {
    const reason = html("button", { class: "reason", type: "button", title: "Show the evidence" });
    return html("li", {}, nameButton(video), reason, html("span", { class: "score", title: "Score" }));
  };
  const update = (row, video) => {
    const [name, reason, score] = row.children;
    showName(name, video);
    setText(reason, video.reason);
    reason.dataset.reason = video.reason;
    reason.onclick = () => explain({ ...video, rank: neighbors.indexOf(video) + 1 });
    setText(score, video.score.toFixed(3));
  };
  showKeyed(list, neighbors, idOf, make, update);
}
