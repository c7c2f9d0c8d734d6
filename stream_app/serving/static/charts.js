// Five live charts. The server gives running totals, and the page keeps their last two minutes.

import { byId, compact, html, percent, svg } from "./dom.js";

const SPAN = 120; // seconds shown, at most
const SMOOTHING = 5; // seconds over which a rate is taken
const WIDTH = 240;
const HEIGHT = 40;

// Totals fall after a rollback or an erasure, and then give no rate.
const ratio = (above, below) => (below > 0 && above >= 0 ? above / below : null);

const CHARTS = [
  {
    name: "Throughput",
    about: "This publisher's events, per second",
    format: (rate) => `${compact(rate)}/s`,
    value: (now, then) => ratio(now.events - then.events, now.time - then.time),
  },
  {
    name: "Freshness",
    about: "From an event to its lists, over the whole worker. Not shown to a token for one publisher",
    format: (seconds) => `${seconds.toFixed(2)} s`,
    value: (now) => now.freshness,
  },
  {
    name: "Hit rate",
    about: "Next plays that were in the published list",
    format: percent,
    value: (now, then) => ratio(now.hits - then.hits, now.predictions - then.predictions),
  },
  {
    name: "Catalogue coverage",
    about: "Videos that are in at least one list",
    format: percent,
    value: (now) => now.coverage,
  },
  {
    name: "Neighbourhood drift",
    about: "How much the lists of the most watched videos changed in 10 seconds (Jaccard distance)",
    format: percent,
    value: (now) => now.drift,
  },
];

let samples = [];

export function clearCharts() {
  samples = [];
  draw();
}

export function addToCharts(now) {
  samples = samples.filter((sample) => sample.time > now.time - SPAN && sample.time < now.time);
  const then = samples.find((sample) => sample.time >= now.time - SMOOTHING) ?? samples.at(-1) ?? now;
  samples.push({ ...now, values: CHARTS.map((chart) => chart.value(now, then)) });
  draw();
}

function draw() {
  byId("charts").replaceChildren(...CHARTS.map(figure));
}

function figure({ name, about, format }, column) {
  const points = samples.map(({ time, values }) => [time, values[column]]).filter(([, value]) => value !== null);
  const latest = samples.at(-1)?.values[column] ?? null;
  const plot = svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none" });
  const scale = html("p");
  if (points.length > 1) {
    const [start, end] = [samples[0].time, samples.at(-1).time];
    const peak = Math.max(...points.map(([, value]) => value));
    const x = (time) => (WIDTH * (time - start)) / (end - start);
    const y = (value) => HEIGHT - 1 - (HEIGHT - 4) * (value / peak || 0);
    const line = points.map(([time, value]) => `${x(time)},${y(value)}`).join(" ");
    plot.append(
      svg("polygon", { points: `${x(points[0][0])},${HEIGHT} ${line} ${x(points.at(-1)[0])},${HEIGHT}` }),
      svg("polyline", { points: line }),
    );
    scale.append(html("span", {}, `last ${Math.round(end - start)} s`), html("span", {}, `0 to ${format(peak)}`));
  }
  const caption = html("figcaption", {}, html("span", {}, name), html("output", {}, latest === null ? "–" : format(latest)));
  return html("figure", { class: "card", title: about, "aria-label": name }, caption, plot, scale);
}
