// The token that the API may need, and the form that asks for it.

const signIn = document.getElementById("sign-in");
const hint = document.getElementById("token-hint");
const REFUSED = "The server did not accept that token.";
const signOut = document.getElementById("sign-out");

export const token = () => sessionStorage.getItem("token") ?? localStorage.getItem("token");
export const isAskingForToken = () => !signIn.hidden;

/** Replaces the view with the form. One who only lacks the right to write may go back. */
export function askForToken({ toWrite = false } = {}) {
  if (isAskingForToken()) return;
  hint.textContent = toWrite
    ? "Nothing was changed: your token may only read. Give a write token, and try again."
    : token()
      ? REFUSED
      : "A read token lets you look, and a write token lets you act too. Ask whoever runs it.";
  signIn.back.hidden = !toWrite;
  showForm(true);
  signIn.token.focus();
}

let scrolledTo = 0; // before the form took the view's place

function showForm(isShown) {
  if (isShown) scrolledTo = scrollY;
  signIn.hidden = !isShown;
  document.querySelector("main").hidden = isShown;
  scrollTo(0, isShown ? 0 : scrolledTo);
}

function forgetToken() {
  for (const storage of [localStorage, sessionStorage]) storage.removeItem("token");
}

signIn.addEventListener("submit", async (event) => {
  event.preventDefault();
  // A header cannot hold other characters, and no token has them.
  const given = signIn.token.value.trim().replace(/[^!-~]/g, "?");
  // Tried first, so that a mistyped one does not replace a token that works.
  const headers = { Authorization: `Bearer ${given}` };
  const answer = await fetch("v1/alarms?limit=1", { headers }).catch(() => null);
  if (answer?.status === 401) return void (hint.textContent = REFUSED);
  forgetToken();
  (signIn.remember.checked ? localStorage : sessionStorage).setItem("token", given);
  location.reload();
});
signIn.back.addEventListener("click", () => showForm(false));
addEventListener("storage", ({ key }) => key === "token" && location.reload()); // from another tab
signOut.hidden = !token();
signOut.addEventListener("click", () => {
  forgetToken();
  location.reload();
});
