// The token that the API may need, and the form that asks for it.

const signIn = document.getElementById("sign-in");
const signOut = document.getElementById("sign-out");

export const token = () => sessionStorage.getItem("token") ?? localStorage.getItem("token");
export const isAskingForToken = () => !signIn.hidden;

/** Replaces the view with the form. One who only lacks the right to write may go back. */
export function askForToken({ toWrite = false } = {}) {
  if (isAskingForToken()) return;
  document.getElementById("token-hint").textContent = toWrite
    ? "Nothing was changed: your token may only read. Give a write token, and try again."
    : token()
      ? "The server did not accept that token."
      : "A read token lets you look, and a write token lets you act too. Ask whoever runs it.";
  signIn.back.hidden = !toWrite;
  showForm(true);
  signIn.token.focus();
}

function showForm(isShown) {
  signIn.hidden = !isShown;
  document.querySelector("main").hidden = isShown;
}

function forgetToken() {
  for (const storage of [localStorage, sessionStorage]) storage.removeItem("token");
}

signIn.addEventListener("submit", (event) => {
  event.preventDefault();
  forgetToken();
  // A header cannot hold other characters, and no token has them.
  const given = signIn.token.value.trim().replace(/[^!-~]/g, "?");
  (signIn.remember.checked ? localStorage : sessionStorage).setItem("token", given);
  location.reload();
});
signIn.back.addEventListener("click", () => showForm(false));
signOut.hidden = !token();
signOut.addEventListener("click", () => {
  forgetToken();
  location.reload();
});
