// The token arrives in the address's fragment, which browsers never send. It is kept by origin, not in a cookie,
// because a cookie would go to every other port of localhost too.

const KEY = "mrclab-token";
let token = null;

export function useToken(value) {
  token = encodeURI(value);
  try {
    localStorage.setItem(KEY, value);
  } catch {
    // Storage is blocked, so the token lasts until the page is closed.
  }
}

function takeToken() {
  const given = location.hash.match(/^#token=(.+)/);
  if (!given) return;
  useToken(given[1].replace(/%2B|%2F|%3D/gi, decodeURIComponent));
  history.replaceState(null, "", location.pathname);
}

try {
  token = encodeURI(localStorage.getItem(KEY) ?? "");
} catch {
  // As above.
}
takeToken();
addEventListener("hashchange", takeToken);

async function request(path, options) {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const response = await fetch(`api/${path}`, { ...options, headers });
  const body = await response.json();
  if (!response.ok) throw Object.assign(new Error(body.error), { status: response.status });
  return body;
}

export const get = (name, query = {}) => request(`${name}?${new URLSearchParams(query)}`);
export const post = (name, body = {}) => request(name, { method: "POST", body: JSON.stringify(body) });
