// The dialog that says why a video is in a list, or is not.

import { addTitles, causeOf, post } from "./api.js";
import { byId, compact, html, idOf } from "./dom.js";
import { countOf, named, sentenceFor } from "./sentences.js";

const STEPS_SHOWN = 3;
const EARLIER_VIDEOS = 8; // of a history, among which a link is looked for
const COUNTS = {
  watched_next: "Watched next",
  watched_later: "Watched a little later",
  watched_before: "Watched just before",
  watched_earlier: "Watched a little earlier",
};

let newest = 0;

// `list` has the list's `name`, the `request` that gives it, and a viewer's `history` as ids, oldest first.
// It has a `sentence` if one cause holds for all its videos. `video` has a `rank` and a `reason` if it was clicked in the list.
export async function explain(list, video) {
  const turn = ++newest;
  show([named(video)], ["Asking the server…"], []);
  if (!byId("why-dialog").open) byId("why-dialog").showModal();
  const facts = await gather(list, video).catch((error) => ({ error }));
  if (turn !== newest) return;
  if (facts.error) return show([named(video)], [`There is no evidence to show: ${causeOf(facts.error)}.`], []);

  const { verdict, source } = facts;
  const { rank, reason } = video.rank ? video : verdict;
  const why = rank ? (list.sentence ?? sentenceFor(reason, facts, Boolean(list.history))) : [`It is not in this list. ${verdict.why}`];
  const title = source ? [named(source), " → ", named(video)] : [named(video)];
  show(title, why, rowsOf(facts, list.name, rank ? `Place ${rank}, as ${reason}` : "No"));
}

async function gather({ request, history = [] }, video) {
  const [publisher, neighbor] = [request.publisher, idOf(video)];
  const verdict = await post("explain", { ...request, neighbor });
  let evidence = verdict;
  if (video.reason?.startsWith("watched-") && !playsAfter(verdict)) {
    // The link is from an earlier video than the latest. One that has been taken down gives no evidence.
    const earlier = history.slice(-EARLIER_VIDEOS).filter((id) => id !== verdict.video && id !== neighbor);
    const answers = await Promise.allSettled(earlier.map((id) => post("explain", { publisher, video: id, neighbor })));
    for (const { value } of answers) if (value && playsAfter(value) > playsAfter(evidence)) evidence = value;
  }
  const strongest = Object.entries(evidence.two_steps).sort(([, a], [, b]) => b - a);
  const steps = strongest.slice(0, STEPS_SHOWN).map(([id]) => ({ video_id: id }));
  const sources = evidence.video === null || evidence.video === neighbor ? [] : [{ video_id: evidence.video }];
  await addTitles(publisher, steps, sources);
  return { verdict, evidence, steps, source: sources[0] };
}

const playsAfter = (evidence) => countOf(evidence, "watched_next") + countOf(evidence, "watched_later");

function rowsOf({ verdict, evidence, steps, source }, listName, listed) {
  const halfLives = Object.keys(evidence.watched_next);
  const row = (name, ...cells) => html("tr", {}, html("th", { scope: "row" }, name), ...cells);
  const fact = (name, ...content) => row(name, html("td", { colspan: halfLives.length || 1 }, ...content));
  const figure = (name, value) => (value ? [fact(name, value.toFixed(3))] : []);
  const ofList = [fact(`In “${listName}”`, listed), ...(verdict.boost === 1 ? [] : [fact("Boost", `× ${verdict.boost}`)])];
  if (!source) return ofList;
  const counts = [
    row("Plays, by half-life", ...halfLives.map((halfLife) => html("th", { scope: "col" }, halfLife))),
    ...Object.entries(COUNTS).map(([field, name]) =>
      row(name, ...halfLives.map((halfLife) => html("td", {}, compact(Math.round(evidence[field][halfLife] * 10) / 10)))),
    ),
  ];
  return [
    ...ofList,
    ...(halfLives.length ? counts : []),
    ...(steps.length ? [fact("In two steps, through", ...steps.map((step) => html("div", {}, named(step))))] : []),
    ...figure("Embedding score", evidence.embedding_score),
    ...figure("Embedding cosine", evidence.embedding_cosine),
    ...figure("Metadata similarity", evidence.metadata_similarity),
  ];
}

function show(title, why, rows) {
  byId("why-title").replaceChildren(...title);
  byId("why").replaceChildren(...why);
  byId("evidence").replaceChildren(...rows);
}
