// Talking to the server. `Api` is written from the server's own types by `make lint`.

import { recall, remember } from "./storage.js";

/** @typedef {keyof Api.Routes} Route */
/** @template {Route} R @typedef {{[Name in Api.Routes[R]["takes"]]?: unknown}} Takes */
/** @template {Route} R @typedef {Api.Routes[R]["gives"]} Gives */
/** @typedef {{id: string, version?: unknown}} Versioned Something that the owner acts on, as it was shown. */

/** Who is signed in, and the size of the inbox. */
export const session = { role: "", owner: "", zone: "UTC", needs: 0 };
export const mayAct = () => session.role === "owner";

export class Refusal extends Error {
  /** @param {{code: string, reason: string, version?: unknown}} result */
  constructor({ code, reason, version }) {
    super(reason);
    this.code = code;
    this.version = version;
  }
}

/** The end of a read that was for a view which has since been left. */
export class Abandoned extends Error {}

/** @param {string} path @param {RequestInit} options @param {string} whenLost */
async function request(path, options, whenLost) {
  const headers = { "Content-Type": "application/json", "X-QM-Proof": localStorage.getItem("proof") ?? "" };
  let response, result;
  try {
    response = await fetch(path, { headers, ...options });
    result = await response.json();
  } catch {
    if (options.signal?.reason instanceof Abandoned) throw options.signal.reason;
    const failed = response?.status === 500 && "Quartermaster failed on this. The log of `qm up` says why.";
    throw new Refusal({ code: "unreachable", reason: failed || whenLost });
  }
  if (result.code === "bad_token") location.replace(`/signin${location.hash}`);
  if (!result.ok) throw new Refusal(result);
  return result;
}

const NO_ANSWER = "Quartermaster did not answer.";
let reads = new AbortController();

/** End every read under way, so that no late answer draws on the next view, or opens a dialog over it. */
export function abandonReads() {
  reads.abort(new Abandoned());
  reads = new AbortController();
}

/**
 * Read a route: `get("/page/work/{id}", {id})`. What its path does not name goes into the query.
 * @template {Route} R
 * @param {R} route
 * @param {Takes<R>} given
 * @returns {Promise<Gives<R>>}
 */
export function get(route, given = {}, seconds = 60) {
  const query = new URLSearchParams();
  let path = `${route}`;
  for (const [name, value] of Object.entries(given)) {
    if (route.includes(`{${name}}`)) path = path.replace(`{${name}}`, encodeURIComponent(String(value)));
    else if (value != null && value !== "") query.set(name, String(value));
  }
  const signal = AbortSignal.any([reads.signal, AbortSignal.timeout(seconds * 1000)]);
  return request(`${path}?${query}`, { signal }, NO_ANSWER);
}

export async function readSession() {
  Object.assign(session, await request("/page/session", { signal: AbortSignal.timeout(60_000) }, NO_ANSWER));
}

/** Forget the session and the drafts in this browser. */
export async function signOut() {
  await request("/signout", { method: "POST" }, NO_ANSWER);
  localStorage.removeItem("proof");
  sessionStorage.clear();
  location.replace("/signin");
}

/** Call an action. @template {Route} R @param {R} path @param {Takes<R>} body @returns {Promise<Gives<R>>} */
export async function post(path, body = {}) {
  const lost = "Quartermaster did not answer, so it is not known whether this went through.";
  try {
    return await request(path, { method: "POST", body: JSON.stringify(body) }, lost);
  } finally {
    dispatchEvent(new Event("acted"));
  }
}

/**
 * Post with a key, which stays the same until it is confirmed, so that a retry is not a second message.
 * The key outlasts a reload, as the draft does.
 * @type {typeof post}
 */
export const postOnce = async (path, body = {}) => {
  const what = `unconfirmed ${JSON.stringify([path, body])}`;
  const key = recall(what) ?? `web-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;
  remember(what, key);
  const result = await post(path, { ...body, key });
  remember(what, undefined);
  return result;
};

/**
 * Post about `item`, bound to the version in which the owner saw it. If it has moved on, the refusal says how it stands
 * now, so `item` takes that version and a second try goes through.
 * @template {Route} R
 * @param {Versioned} item
 * @param {R} path
 * @param {Takes<R>} body
 * @returns {Promise<Gives<R>>}
 */
export async function postAbout(item, path, body = {}, send = post) {
  try {
    return await send(path, { ...body, id: item.id, if_version: item.version });
  } catch (refusal) {
    if (refusal instanceof Refusal && refusal.code === "moved_on") item.version = refusal.version ?? item.version;
    throw refusal;
  }
}
