// Rows of videos, the history, and the evidence behind a neighbour.

import { byId, compact, html, nameOf, showKeyed } from "./dom.js";

const idOf = (video) => video.video_id;

export function showVideos(list, videos, { choose, explain, current }) {
  const make = (video) => {
    const row = html("li", {}, html("button", { class: "video", type: "button", click: () => choose(video) }));
    if (video.reason === undefined) return row;
    const reason = explain
      ? html("button", { class: "reason", type: "button", title: "Show the evidence", click: () => explain(video) })
      : html("span", { class: "reason" });
    row.append(reason, html("span", { class: "score", title: "Score" }));
    return row;
  };
  const update = (row, video) => {
    const [name, reason, score] = row.children;
    setText(name, nameOf(video));
    name.title = video.video_id;
    row.classList.toggle("current", video.video_id === current);
    if (!reason) return;
    setText(reason, video.reason);
    reason.dataset.reason = video.reason;
    setText(score, video.score.toFixed(3));
  };
  showKeyed(list, videos, idOf, make, update);
}

export function showHistory(videos, remove) {
  const make = (video) => {
    const title = nameOf(video);
    const cross = html("button", { type: "button", "aria-label": `Remove ${title}`, click: () => remove(video) }, "×");
    return html("li", {}, html("span", {}, title), cross);
  };
  showKeyed(byId("history"), videos, idOf, make);
  byId("history").scrollTop = byId("history").scrollHeight;
}

const COUNTS = {
  watched_next: "Watched next",
  watched_later: "Watched a little later",
  watched_before: "Watched just before",
  watched_earlier: "Watched a little earlier",
};

// `steps` are the titles of the videos by which viewers get there in two plays.
export function showEvidence(title, evidence, steps) {
  const row = (name, ...cells) => html("tr", {}, html("th", { scope: "row" }, name), ...cells);
  const halfLives = Object.keys(evidence.watched_next);
  const fact = (name, text) => row(name, html("td", { colspan: halfLives.length || 1 }, text));
  const figure = (name, value) => (value ? [fact(name, value.toFixed(3))] : []);
  const counts = [
    row("Plays, by half-life", ...halfLives.map((halfLife) => html("th", { scope: "col" }, halfLife))),
    ...Object.entries(COUNTS).map(([field, name]) =>
      row(name, ...halfLives.map((halfLife) => html("td", {}, compact(Math.round(evidence[field][halfLife] * 10) / 10)))),
    ),
  ];
  byId("why-title").textContent = title;
  byId("evidence").replaceChildren(
    fact("In the up-next list", evidence.rank ? `Place ${evidence.rank}, as ${evidence.reason}` : "No"),
    ...(halfLives.length ? counts : []),
    ...(steps.length ? [fact("In two steps, through", steps.join("; "))] : []),
    ...figure("Embedding score", evidence.embedding_score),
    ...figure("Embedding cosine", evidence.embedding_cosine),
    ...figure("Metadata similarity", evidence.metadata_similarity),
  );
  byId("why-dialog").showModal();
}

function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}
