// What is being looked at. It is kept in the address after the "#", which browsers do not send to servers.

import { toQuery } from "./api.js";

export const START = { publisher: "", q: "", video: "", kind: "up-next", viewer: "", scenario: "", country: "", watched: [] };

export const place = read();
const listeners = [];

const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);

function read() {
  const given = new URLSearchParams(location.hash.slice(1));
  const texts = Object.fromEntries(Object.keys(START).map((name) => [name, given.get(name) ?? ""]));
  const watched = [...new Set(given.getAll("watched"))].filter(Boolean);
  return { ...texts, kind: texts.kind === "similar" ? "similar" : START.kind, watched };
}

// Calls `listener` whenever one of the named parts of the place changes.
export function onChange(names, listener) {
  listeners.push({ names, listener });
}

// Back undoes the change. With `replace` it is not a step of its own, as for typing or a default.
export function go(changes, { replace = false } = {}) {
  const next = { ...place, ...changes };
  if (same(next, place)) return;
  const given = Object.entries(next).filter(([name, value]) => !same(value, START[name]));
  history[replace ? "replaceState" : "pushState"](null, "", `#${toQuery(Object.fromEntries(given))}`);
  arrive(next);
}

export function announce(changed = Object.keys(START)) {
  for (const { names, listener } of listeners) if (names.some((name) => changed.includes(name))) listener();
}

function arrive(next) {
  const changed = Object.keys(START).filter((name) => !same(place[name], next[name]));
  Object.assign(place, next);
  announce(changed);
}

addEventListener("popstate", () => arrive(read()));
