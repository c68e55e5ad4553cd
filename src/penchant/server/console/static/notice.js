// A passing message at the foot of the page.

import { byId } from "./dom.js";

let timer;

export function notify(text, isProblem = false) {
  Object.assign(byId("notice"), { textContent: text, className: isProblem ? "bad" : "" });
  clearTimeout(timer);
  timer = setTimeout(() => byId("notice").replaceChildren(), isProblem ? 10000 : 4000);
}
