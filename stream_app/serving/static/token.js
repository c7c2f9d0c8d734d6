// The dialog that asks for a token.

import { causeOf, hasToken, useToken } from "./api.js";
import { byId } from "./dom.js";

const dialog = byId("token-dialog");
let locked = false;

// From a refusal until a token is taken. Nothing is polled then, and the dialog does not open by itself again.
export const isLocked = () => locked;

export function askForToken() {
  if (locked) return;
  locked = true;
  open(hasToken() ? "The server no longer takes the token that this tab had." : "");
}

function open(problem) {
  byId("token-title").textContent = locked ? "This server needs a token" : "Use another token";
  byId("token-problem").textContent = problem;
  if (!dialog.open) dialog.showModal();
}

// `accepted` gets the publishers that a new token may see.
export function watchTokenDialog(accepted) {
  byId("token-open").addEventListener("click", () => open(""));
  byId("token-cancel").addEventListener("click", () => dialog.close());
  dialog.addEventListener("close", () => (byId("token").value = ""));
  dialog.addEventListener("submit", async (event) => {
    event.preventDefault();
    let answer;
    try {
      answer = await useToken(byId("token").value.trim());
    } catch (error) {
      const outcome = [401, 403].includes(error.status) ? "was refused" : "could not be checked";
      byId("token-problem").textContent = `That token ${outcome}: ${causeOf(error)}.`;
      return byId("token").select();
    }
    locked = false;
    dialog.close();
    accepted(answer);
  });
}
