// Downloading the proof of an assignment, a change or a goal.

import { h } from "./dom.js";
import { acting, toast } from "./parts.js";
import { get, mayAct, post } from "./server.js";
import { counted, sentence } from "./words.js";

/**
 * Save a proof, and return what there is to say of it. Only the owner has a checkpoint made first.
 * @param {string} id
 */
export async function downloadProof(id) {
  if (mayAct()) await post("/api/journal_checkpoint");
  const proof = await get("/page/proofs/{id}", { id }, 600);
  const [href, name] = [URL.createObjectURL(new Blob([proof.text])), `${proof.subject}.proof.json`];
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  return `${name} has ${counted(proof.events, "event")} of the ${proof.kind} ${proof.subject}. ${proof.caveats}`.trim();
}

/** @param {string} id */
export const proofButton = (id) =>
  h(
    "button.proof",
    { "data-key": "proof", onclick: acting(async () => toast(sentence(await downloadProof(id)))) },
    "Download proof",
  );
