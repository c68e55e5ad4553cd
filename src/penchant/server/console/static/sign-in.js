// Asking for the server's token, and keeping it for this tab.

import { byId } from "./dom.js";

const REFUSALS = {
  401: "That token was refused. Check it, and enter it again.",
  403: "That is a storefront's token, which can only get lists or send events. The console needs the operator's token, PENCHANT_TOKEN.",
};
const dialog = byId("sign-in");
const problem = dialog.querySelector(".problem");
let asking = null;

export const token = () => sessionStorage.getItem("token");

/** Resolves once a token has been entered. `status` is what the last one was answered with. */
export function signIn(status) {
  asking ??= new Promise((resolve) => {
    problem.textContent = token() === null ? "" : REFUSALS[status];
    dialog.onsubmit = (event) => {
      event.preventDefault();
      const entered = byId("token").value.replace(/\s/g, ""); // a token has none; a paste may
      byId("token").value = "";
      if (!/^[!-~]+$/.test(entered)) {
        problem.textContent = REFUSALS[401];
        return;
      }
      sessionStorage.setItem("token", entered);
      asking = null;
      dialog.close();
      resolve();
    };
    dialog.showModal();
  });
  return asking;
}

dialog.onclose = () => asking && !dialog.open && dialog.showModal();
