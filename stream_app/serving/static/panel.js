// Keeps each part of the page up to date, and says when it is not.

import { causeOf } from "./api.js";
import { byId } from "./dom.js";
import { onChange, place } from "./place.js";
import { askForToken, isLocked } from "./token.js";

const BEAT = 1000; // milliseconds between looks at which panels are due

const panels = [];
const problems = new Map();

// A panel loads, then shows: every so many seconds, and when a part of the place that it `follows` changes.
// `reset` runs at such a change, and `failed` when loading fails. An answer that a later request has overtaken is dropped.
export function panel({ follows, seconds, load, show, reset, failed, needsPublisher = true }) {
  let [newest, isLoading, askedAt] = [0, false, 0];

  async function refresh() {
    const turn = ++newest;
    askedAt = performance.now();
    isLoading = Boolean(place.publisher) || !needsPublisher;
    if (!isLoading) return report(refresh, null);
    const outcome = await load({ ...place }).then((answer) => ({ answer }), (error) => ({ error }));
    if (turn !== newest) return;
    isLoading = false;
    const { answer, error } = outcome;
    report(refresh, error);
    if (!error) return show(answer);
    if (error.status === 401) askForToken();
    failed?.();
  }

  setInterval(() => {
    const isDue = problems.has(refresh) || Math.round((performance.now() - askedAt) / 1000) >= seconds();
    if (isDue && !isLoading && !document.hidden && !isLocked()) refresh();
  }, BEAT);

  onChange(follows, () => {
    reset?.();
    refresh();
  });
  panels.push(refresh);
  return refresh;
}

export function refreshAll() {
  for (const refresh of panels) refresh();
}

function report(source, error) {
  if (error) problems.set(source, error.status === 401 ? "this server needs a valid token" : causeOf(error));
  else problems.delete(source);
  const [problem] = problems.values();
  byId("notice").hidden = !problem;
  byId("notice").textContent = problem ? `Not up to date: ${problem}` : "";
}
