// Requests to the server. The token travels in a header, never in a URL.

const TOKEN = "cowatch-token";

export const hasToken = () => Boolean(sessionStorage.getItem(TOKEN));

// Keeps a token only once the server has taken it, so a mistake does not cost the one in use.
export async function useToken(token) {
  const answer = await send("publishers", {}, token);
  sessionStorage.setItem(TOKEN, token);
  return answer;
}

export const get = (route, parameters = {}) => send(`${route}?${toQuery(parameters)}`);

export const post = (route, fields) => send(route, { method: "POST", body: JSON.stringify(fields) });

// An array gives its name once for each value.
export const toQuery = (parameters) =>
  new URLSearchParams(Object.entries(parameters).flatMap(([name, value]) => [value].flat().map((one) => [name, one])));

export const causeOf = (error) => (error.status ? error.message : "the server does not answer");

async function send(path, options = {}, token = sessionStorage.getItem(TOKEN)) {
  const response = await fetch(`v1/${path}`, {
    ...options,
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    signal: AbortSignal.timeout(15_000),
  });
  const body = await response.json();
  if (!response.ok) throw Object.assign(new Error(body.error), { status: response.status });
  return body;
}

// Adds a `title` to each item of each list: empty if the catalogue has none, undefined if it is not available.
export async function addTitles(publisher, ...lists) {
  const items = lists.flat();
  const video = [...new Set(items.map((item) => item.video_id))];
  const { videos } = video.length ? await get("titles", { publisher, video }) : { videos: [] };
  const titles = new Map(videos.map((known) => [known.video_id, known.title]));
  for (const item of items) item.title = titles.get(item.video_id);
}
