// What an agent last showed itself to be doing, and how long ago that was.

import { h } from "./dom.js";
import { formatDuration } from "./words.js";

const FRESH_SECONDS = 90; // Three heartbeats. An older sign is still shown, with its age and a hollow dot.

/** @param {Api.results.AgentRow} agent */
export function presence(agent) {
  if (agent.heir) return h("span.presence", `retired; ${agent.heir} carries on`);
  const trouble = agent.paused ? "paused" : agent.runner === "stopped" && "no runner";
  if (trouble) return h("span.presence.needs", trouble);
  const shown = agent.presence && { status: agent.presence.status.split(":")[0], age: agent.presence.age_seconds };
  const spoke = agent.spoke_at ? { status: "spoke", age: (Date.now() - Date.parse(agent.spoke_at)) / 1000 } : null;
  const seen = spoke && (!shown || (shown.age > FRESH_SECONDS && spoke.age < shown.age)) ? spoke : shown;
  if (!seen) return h("span.presence.unseen", "not seen");
  const tone = seen.age > FRESH_SECONDS ? "unseen" : seen === spoke ? "idle" : seen.status;
  return h(`span.presence.${tone}`, `${seen.status}${seen === spoke ? "" : ","} ${formatDuration(seen.age)} ago`);
}
