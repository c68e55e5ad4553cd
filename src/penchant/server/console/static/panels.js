// Keeping each panel in step with the address, and moving between them.

import { addressWith, chosen } from "./address.js";
import { byId } from "./dom.js";

const refreshers = [];

/**
 * Puts the element with this id in charge of a question.
 *
 * `ask()` gives the question as it stands, whose `subject` is the user or item that it is about.
 * `begin(question)` labels the panel, `load(question)` fetches the answer, and `show(answer)` draws it.
 */
export function panel(id, { ask, begin, load, show }) {
  const section = byId(id);
  const [body, problem] = [".body", ".problem"].map((part) => section.querySelector(part));
  let asked = null;
  let subject = null;
  let turns = 0;

  refreshers.push(async (isOutdated) => {
    if (isOutdated) asked = null;
    const question = ask();
    if (section.closest(".view").hidden || JSON.stringify(question) === asked) return;
    asked = JSON.stringify(question);
    const turn = ++turns;
    if (question.subject !== subject) {
      subject = question.subject;
      body.inert = true; // its rows are about someone else
      problem.textContent = "";
    }
    begin?.(question, body.inert);
    section.ariaBusy = "true";
    const [{ value, reason }] = await Promise.allSettled([
      subject === null ? null : load(question),
    ]);
    if (turn !== turns) return;
    if (reason?.mayPass) asked = null;
    section.ariaBusy = "false";
    problem.textContent = reason?.message ?? "";
    Object.assign(body, { inert: false, hidden: !value });
    if (value) show(value);
  });
}

/** Loads the panels whose question has changed, or all of them if their answers are outdated. */
export function refresh(areOutdated = false) {
  const { view } = chosen();
  for (const tab of document.querySelectorAll("nav button")) {
    tab.ariaCurrent = tab.dataset.view === view ? "page" : null;
    byId(`${tab.dataset.view}-view`).hidden = tab.dataset.view !== view;
  }
  return Promise.all(refreshers.map((each) => each(areOutdated)));
}

function scrollTo(section) {
  const { top } = section.getBoundingClientRect();
  if (top < document.querySelector("header").offsetHeight || top > innerHeight / 3)
    section.scrollIntoView();
}

/** Changes the address, and brings the panel with this id into view. */
export async function go(changes, id = null) {
  if (addressWith(changes) !== location.hash) history.pushState(null, "", addressWith(changes));
  const loaded = refresh();
  if (id === null) return loaded;
  const heading = byId(id).querySelector("h2");
  heading.focus({ preventScroll: true });
  scrollTo(byId(id));
  await loaded;
  if (document.activeElement === heading) scrollTo(byId(id)); // the page's length has changed
}

export const openUser = (user) => go({ view: null, user, recent: null }, "list");
export const openItem = (item) => go({ view: null, item }, "item");
