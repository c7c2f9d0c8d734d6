// Why a video is in a list, in a plain sentence. A sentence is a list of texts and elements.

import { compact, html, nameOf } from "./dom.js";

const LONGEST_HALF_LIFE = "1 year";

export const named = (video) => html("bdi", {}, nameOf(video));

// A tag for template strings, which puts each title in its own element.
function say(texts, ...values) {
  const parts = (value) => (value.video_id === undefined ? [value] : ["“", named(value), "”"]);
  return texts.flatMap((text, place) => [text, ...(place < values.length ? parts(values[place]) : [])]);
}

export const countOf = (evidence, field) => evidence[field][LONGEST_HALF_LIFE] ?? 0;

// Counts fade with time, so they are not whole numbers.
const times = (count) => (count < 1.5 ? "at least once" : `about ${compact(Math.round(count))} times`);

// `source` is the video that the evidence starts from, and `steps` those by which viewers get from it to the neighbour.
function fromPlays({ evidence, source, steps }) {
  const [next, later] = [countOf(evidence, "watched_next"), countOf(evidence, "watched_later")];
  const before = countOf(evidence, "watched_before") + countOf(evidence, "watched_earlier");
  return {
    "watched-next": next && say`Viewers went straight from ${source} to this video ${times(next)}.`,
    "watched-later": later && say`Viewers watched this video a few plays after ${source} ${times(later)}.`,
    "watched-before": before && say`Viewers watched this video shortly before ${source} ${times(before)}.`,
    "two-steps": steps.length && say`Viewers go from ${source} to ${steps[0]}, and from there to this video.`,
  };
}

const FROM_REASON = {
  "next-episode": (source, isPersonal) =>
    isPersonal || !source ? say`It is the next episode of a series that this viewer is watching.` : say`It is the episode after ${source}.`,
  continue: () => say`This viewer started it and has not finished it.`,
  taste: () => say`It goes with this viewer's older videos or favourite tags.`,
  new: () => say`It is a new video, and is on trial in lists until it has plays of its own.`,
  "watched-again": () => say`This viewer has watched it before.`,
  trending: () => say`It is among the videos that are watched most now.`,
  pinned: () => say`An editor pinned it here.`,
  metadata: (source) => source && say`Its title, description or tags are like those of ${source}.`,
  embedding: (source) => source && say`Viewers watch videos like it after videos like ${source}.`,
  similar: (source) => source && say`Viewers treat it much as they treat ${source}.`,
};

export function sentenceFor(reason, facts, isPersonal) {
  const plays = fromPlays(facts);
  if (reason in plays) {
    const linked = say`It is linked to videos that are watched around the same time as ${isPersonal ? "this viewer's" : "this one"}.`;
    return plays[reason] || Object.values(plays).find(Boolean) || linked;
  }
  return FROM_REASON[reason]?.(facts.source, isPersonal) || say`It is listed as ${reason}.`;
}
