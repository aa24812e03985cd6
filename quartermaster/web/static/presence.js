// @ts-nocheck
// What an agent last showed itself to be doing, and how long ago that was.

import { h } from "./dom.js";
import { spoken } from "./words.js";

const FRESH_SECONDS = 90; // Three heartbeats. An older sign is still shown, with its age and a hollow dot.

export function presence(agent) {
  if (agent.heir) return h("span.presence", `retired; ${agent.heir} carries on`);
  const seen = agent.presence;
  const status = seen?.status.split(":")[0];
  const trouble = agent.paused ? "paused" : agent.runner === "stopped" && "no runner";
  const tone = trouble ? "needs" : seen && seen.age_seconds <= FRESH_SECONDS ? status : "unseen";
  return h(`span.presence.${tone}`, trouble || (seen ? `${status}, ${spoken(seen.age_seconds)} ago` : "not seen"));
}
