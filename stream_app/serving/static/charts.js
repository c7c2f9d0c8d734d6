// Five live charts. The server gives running totals, and the page keeps their last two minutes.

import { byId, compact, html, percent, svg } from "./dom.js";

const SPAN = 120; // seconds shown, at most
const SMOOTHING = 5; // seconds over which a rate is taken
const SILENCE = 5; // seconds without a sample, after which the lines break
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

// Each sample has the number of its run: a stretch of time in which the server kept answering.
let samples = [];
let run = 0;

const secondsSince = (sample) => (performance.now() - sample.received) / 1000;

export function clearCharts() {
  samples = [];
  drawCharts();
}

export function breakCharts() {
  run += 1;
  drawCharts();
}

export function addToCharts(now) {
  samples = samples.filter((sample) => sample.time > now.time - SPAN && sample.time < now.time);
  if (now.time - samples.at(-1)?.time > SILENCE) run += 1;
  const then = samples.find((sample) => sample.run === run && sample.time >= now.time - SMOOTHING) ?? now;
  samples.push({ ...now, run, received: performance.now(), values: CHARTS.map((chart) => chart.value(now, then)) });
  drawCharts();
}

// While the server is silent, time goes on and there is no latest value.
export function drawCharts() {
  const last = samples.at(-1);
  const isLive = last?.run === run && secondsSince(last) <= SILENCE;
  const end = last && last.time + (isLive ? 0 : secondsSince(last));
  const shown = samples.filter((sample) => sample.time > end - SPAN);
  const figures = CHARTS.map((chart, column) =>
    figure(chart, linesOf(shown, column), [shown[0]?.time, end], isLive ? last.values[column] : null),
  );
  byId("charts").replaceChildren(...figures);
}

// The unbroken stretches of one chart, each as [time, value] pairs.
function linesOf(shown, column) {
  const lines = [];
  shown.forEach((sample, place) => {
    const before = shown[place - 1];
    if (sample.values[column] === null) return;
    if (before?.run !== sample.run || before.values[column] === null) lines.push([]);
    lines.at(-1).push([sample.time, sample.values[column]]);
  });
  return lines;
}

function figure({ name, about, format }, lines, [start, end], latest) {
  const plot = svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none" });
  const scale = html("p");
  if (lines.flat().length > 1) {
    const peak = Math.max(...lines.flat().map(([, value]) => value));
    const x = (time) => (WIDTH * (time - start)) / (end - start);
    const y = (value) => HEIGHT - 1 - (HEIGHT - 4) * (value / peak || 0);
    for (const line of lines) {
      // The last point comes twice, so that a line of one point is drawn as a dot.
      const points = [...line, line.at(-1)].map(([time, value]) => `${x(time)},${y(value)}`).join(" ");
      plot.append(
        svg("polygon", { points: `${x(line[0][0])},${HEIGHT} ${points} ${x(line.at(-1)[0])},${HEIGHT}` }),
        svg("polyline", { points }),
      );
    }
    scale.append(html("span", {}, `last ${Math.round(end - start)} s`), html("span", {}, `0 to ${format(peak)}`));
  }
  const caption = html("figcaption", {}, html("span", {}, name), html("output", {}, latest === null ? "–" : format(latest)));
  return html("figure", { class: "card", title: about, "aria-label": name }, caption, plot, scale);
}
