// A client for a cowatch player key: lists and pages, plays, progress, feedback and impressions.
// It has no dependencies. Copy it.

const SEND_AFTER_MS = 1000; // events that come close together share a request
const RETRY_MS = 5000;
const HEARTBEAT_MS = 10_000;
const BATCH = 100; // a request that outlives its page may have 64 KiB
const MAX_WAITING = 1000; // while the server is away. Then the oldest events are dropped
const SEEN_SHARE = 0.5; // of a video's element that must be on the screen

export class Cowatch {
  #server;
  #key;
  #viewer;
  #waiting = [];
  #timer;
  #clockError = 0; // seconds that the server's clock is ahead of this device's
  #beforeLeaving = new Set();

  /** `viewer` is {viewer, expires, signature}, from your server. Without it, this browser is anonymous. */
  constructor({ server, key, viewer = { viewer: anonymousId() } }) {
    this.#server = server;
    this.#key = key;
    this.#viewer = viewer;
    addEventListener("pagehide", () => this.#leave());
    document.addEventListener("visibilitychange", () => document.hidden && this.#leave());
  }

  /** The neighbours of "recommendations", "up-next", "similar" or "trending", for this viewer. */
  async list(kind, request = {}) {
    return (await this.#ask(kind, request)).neighbors;
  }

  /** Several rows, with no video twice. */
  async page(rows, rules = {}) {
    return (await this.#ask("page", { rows, ...rules })).rows;
  }

  /** "like", "dislike" or "forget". */
  feedback(type, videoId) {
    this.#queue({ type, video_id: videoId });
    return this.flush();
  }

  /** Reports one play of a <video>, and its progress. Call the result before the element plays another. */
  track(element, videoId, { autoplay = false } = {}) {
    const play = { video_id: videoId, play_id: randomId(), context: { autoplay } };
    const listening = new AbortController();
    let reportedAt = null;
    const report = () => {
      if (reportedAt === null) return;
      reportedAt = Date.now();
      this.#queue({ ...play, progress: element.currentTime / element.duration || 0 });
    };
    const on = (type, listener) => element.addEventListener(type, listener, { signal: listening.signal });
    on("playing", () => {
      reportedAt ??= 0;
      report();
    });
    on("timeupdate", () => Date.now() - reportedAt > HEARTBEAT_MS && report());
    on("pause", report); // which comes at the end too
    this.#beforeLeaving.add(report);
    return () => {
      if (!element.paused) report();
      listening.abort();
      this.#beforeLeaving.delete(report);
    };
  }

  /** Reports which of a list's videos come into view. `elements[i]` shows `videoIds[i]`. Call the result when the list goes. */
  observe(elements, videoIds) {
    const seen = new Set();
    const observer = new IntersectionObserver(
      (entries) => entries.forEach((entry) => entry.intersectionRatio >= SEEN_SHARE && seen.add(entry.target)),
      { threshold: SEEN_SHARE },
    );
    elements.forEach((element) => observer.observe(element));
    const shownAt = Date.now() / 1000; // so that the list comes before the play that it led to
    const report = () => {
      const videos = videoIds.filter((_, place) => seen.has(elements[place]));
      if (videos.length) this.#queue({ type: "impression", videos, timestamp: shownAt });
      seen.forEach((element) => observer.unobserve(element));
      seen.clear();
    };
    this.#beforeLeaving.add(report);
    return () => {
      report();
      observer.disconnect();
      this.#beforeLeaving.delete(report);
    };
  }

  /** Sends what waits. Events that the server could not take are sent again later. */
  async flush() {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    while (this.#waiting.length) {
      const events = this.#waiting.splice(0, BATCH);
      const options = { method: "POST", body: this.#encode(events), keepalive: true };
      const response = await fetch(this.#url("events"), options).catch(() => null);
      if (!response || response.status === 429 || response.status >= 500) {
        this.#waiting = [...events, ...this.#waiting].slice(-MAX_WAITING);
        this.#timer ??= setTimeout(() => this.flush(), RETRY_MS);
        return;
      }
      const answer = await response.json();
      if (answer.error || answer.rejected.length) console.warn("cowatch:", answer);
    }
  }

  #queue(event) {
    this.#waiting.push({ viewer_id: this.#viewer.viewer, timestamp: Date.now() / 1000, ...event });
    this.#timer ??= setTimeout(() => this.flush(), SEND_AFTER_MS);
  }

  #leave() {
    this.#beforeLeaving.forEach((report) => report());
    while (this.#waiting.length) navigator.sendBeacon(this.#url("events"), this.#encode(this.#waiting.splice(0, BATCH)));
  }

  #encode(events) {
    return JSON.stringify(events.map((event) => ({ ...event, timestamp: event.timestamp + this.#clockError })));
  }

  // The body goes as plain text, which spares the browser a preflight request.
  async #ask(path, request) {
    const response = await fetch(this.#url(path), { method: "POST", body: JSON.stringify(request) });
    const error = (Date.parse(response.headers.get("Date")) - Date.now()) / 1000;
    this.#clockError = Math.abs(error) > 10 ? error : 0; // the header has only whole seconds
    const answer = await response.json();
    if (!response.ok) throw new Error(answer.error);
    return answer;
  }

  #url(path) {
    return `${this.#server}/v1/${path}?${new URLSearchParams({ key: this.#key, ...this.#viewer })}`;
  }
}

/** This browser's id. At a login, your server sends an `identify` from "cowatch-anonymous:" and this. */
export function anonymousId() {
  try {
    return (localStorage["cowatch-viewer"] ??= randomId());
  } catch {
    return randomId(); // storage is blocked, so the id lasts as long as the page
  }
}

function randomId() {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}
