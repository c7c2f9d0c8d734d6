// Requests to the server. The token travels in a header, never in a URL.

const TOKEN = "cowatch-token";

export const setToken = (token) => sessionStorage.setItem(TOKEN, token);

export async function ask(route, parameters = {}) {
  const pairs = Object.entries(parameters).flatMap(([name, value]) => [value].flat().map((one) => [name, one]));
  const token = sessionStorage.getItem(TOKEN);
  const response = await fetch(`v1/${route}?${new URLSearchParams(pairs)}`, {
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    signal: AbortSignal.timeout(15_000),
  });
  const body = await response.json();
  if (!response.ok) throw Object.assign(new Error(body.error), { status: response.status });
  return body;
}

// Adds the catalogue's `title`, if it has one, to each item of each list.
export async function addTitles(publisher, ...lists) {
  const items = lists.flat();
  const video = [...new Set(items.map((item) => item.video_id))];
  const { videos } = video.length ? await ask("titles", { publisher, video }) : { videos: [] };
  const titles = new Map(videos.map((known) => [known.video_id, known.title]));
  for (const item of items) item.title = titles.get(item.video_id);
}
