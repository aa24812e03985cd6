// Talking to the server.

/** Who is signed in: `role`, `owner` and `zone`; and `needs`, the size of the inbox. */
export const session = {};
export const mayAct = () => session.role === "owner";

export class Refusal extends Error {
  constructor({ code, reason, version }) {
    super(reason);
    this.code = code;
    this.version = version;
  }
}

async function request(path, options, whenLost) {
  const headers = { "Content-Type": "application/json", "X-QM-Proof": localStorage.getItem("proof") ?? "" };
  let response, result;
  try {
    response = await fetch(path, { headers, ...options });
    result = await response.json();
  } catch {
    const failed = response?.status === 500 && "Quartermaster failed on this. The log of `qm up` says why.";
    throw new Refusal({ code: "unreachable", reason: failed || whenLost });
  }
  if (result.code === "bad_token") location.replace(`/signin${location.hash}`);
  if (!result.ok) throw new Refusal(result);
  return result;
}

export function get(path, query = {}, seconds = 60) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null && value !== ""));
  return request(`${path}?${given}`, { signal: AbortSignal.timeout(seconds * 1000) }, "Quartermaster did not answer.");
}

export async function post(path, body = {}) {
  const lost = "Quartermaster did not answer, so it is not known whether this went through.";
  try {
    return await request(path, { method: "POST", body: JSON.stringify(body) }, lost);
  } finally {
    dispatchEvent(new Event("acted"));
  }
}

const unconfirmed = new Map();

/** A post with a key, which stays the same until it is confirmed, so that a retry is not a second message. */
export async function postOnce(path, body) {
  const what = JSON.stringify([path, body]);
  if (!unconfirmed.has(what)) unconfirmed.set(what, `web-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`);
  const result = await post(path, { ...body, key: unconfirmed.get(what) });
  unconfirmed.delete(what);
  return result;
}

/**
 * Post about `item`, bound to the version in which the owner saw it. If it has moved on, the refusal says how it stands
 * now, so `item` takes that version and a second try goes through.
 */
export async function postAbout(item, path, body = {}, send = post) {
  try {
    return await send(path, { ...body, id: item.id, if_version: item.version });
  } catch (refusal) {
    if (refusal.code === "moved_on") item.version = refusal.version ?? item.version;
    throw refusal;
  }
}
