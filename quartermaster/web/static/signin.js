// Trades a token, typed or in the link, for a session.

const form = document.forms[0];
const refusal = /** @type {Element} */ (form.querySelector(".refusal"));

/** @param {string} token @param {string} then The address to go on to. */
async function signIn(token, then) {
  refusal.textContent = "";
  try {
    const result = await (await fetch("/signin", { method: "POST", body: JSON.stringify({ token }) })).json();
    if (!result.ok) return void (refusal.textContent = result.reason.replaceAll("`", ""));
    localStorage.setItem("proof", result.proof);
    location.replace(`/${then}`);
  } catch {
    refusal.textContent = "Quartermaster could not be reached. Is qm up running?";
  }
}

function takeLink() {
  if (!location.hash.startsWith("#token=")) return;
  const token = location.hash.slice("#token=".length);
  history.replaceState(null, "", "/signin"); // Keep it out of the address bar and the back button.
  signIn(token, "");
}

form.onsubmit = (event) => {
  event.preventDefault();
  signIn(form.token.value.split("#token=").at(-1), location.hash); // The whole link will do.
};
addEventListener("hashchange", takeLink);
takeLink();
