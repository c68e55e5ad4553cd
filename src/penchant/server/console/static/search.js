// The search box and its list of matches.

import { byId, counted, element, isolated, itemName, number, span } from "./dom.js";
import { openItem, openUser } from "./panels.js";
import { get } from "./server.js";

const FIRST_LIMITS = { users: 5, items: 8 };
const STEP = 40;
const MOST = 1000;
const OPEN = { user: openUser, item: openItem };
const COUNTS = { user: "item", item: "user" };

const box = byId("search");
const list = byId("matches");
let limits = FIRST_LIMITS;
let searched = null; // the text whose matches are on show
let timer = null; // while a search waits for a pause in the typing
let turns = 0;
let underWay = null;

function setOpen(isOpen) {
  byId("found").hidden = !isOpen;
  box.ariaExpanded = String(isOpen);
}

const highlighted = () => [...list.children].findIndex((option) => option.ariaSelected === "true");

function highlight(active) {
  for (const option of list.children) option.ariaSelected = String(option === active);
  box.setAttribute("aria-activedescendant", active?.id ?? "");
  active?.scrollIntoView({ block: "nearest" });
}

const option = (className, onclick, ...cells) =>
  element("li", { role: "option", className, onclick }, ...cells);

function match(side, { id, label }, className, detail) {
  const pick = () => {
    box.value = "";
    OPEN[side](id);
  };
  const made = option(
    className,
    pick,
    span("kicker", side),
    itemName({ item: id, label }),
    span("detail", detail),
  );
  made.dataset[side] = id;
  return made;
}

function optionsOf(side, { best, total }) {
  const options = best.map((row) =>
    match(side, row, row.is_exact ? "match exact" : "match", counted(row.pairs, COUNTS[side])),
  );
  const lengthen = () => {
    limits = { ...limits, [`${side}s`]: Math.min(best.length + STEP, MOST) };
    search([...list.children].indexOf(more));
  };
  const more = option("more", lengthen, `Show more ${side}s (${number(total - best.length)} left)`);
  return total > best.length && best.length < MOST ? [...options, more] : options;
}

/** The matches, or null if a later search has begun. The server gets one at a time. */
async function find(text) {
  const turn = ++turns;
  list.ariaBusy = "true";
  await Promise.allSettled([underWay]);
  if (turn !== turns) return null;
  underWay = get("console/search", { text, ...limits });
  await Promise.allSettled([underWay]);
  if (turn !== turns) return null;
  list.ariaBusy = String(timer !== null);
  return underWay;
}

/** `place` is the option to highlight. A new user is never highlighted unasked. */
async function search(place = null) {
  clearTimeout(timer);
  timer = null;
  const text = box.value;
  const found = await find(text);
  if (found === null) return;
  const options = [...optionsOf("user", found.user), ...optionsOf("item", found.item)];
  byId("no-matches").replaceChildren(
    ...(options.length ? [] : ["No matches for “", isolated(text.trim()), "”."]),
  );
  if (found.new_user !== null)
    options.push(match("user", { id: found.new_user }, "new", "try as a new user"));
  options.forEach((each, at) => (each.id = `match-${at}`));
  list.replaceChildren(...options);
  setOpen(document.activeElement === box);
  searched = byId("found").hidden ? null : text;
  highlight(options[place] ?? list.querySelector(".exact") ?? list.querySelector(".match"));
}

box.onfocus = () => {
  limits = FIRST_LIMITS;
  search();
};
box.onblur = () => {
  searched = null;
  setOpen(false);
};
box.oninput = () => {
  limits = FIRST_LIMITS;
  list.ariaBusy = "true";
  clearTimeout(timer);
  timer = setTimeout(search, 120);
};
box.onkeydown = async (event) => {
  if (event.isComposing) return;
  if (event.key === "ArrowDown" || event.key === "ArrowUp") {
    event.preventDefault();
    const place = event.key === "ArrowDown" ? highlighted() + 1 : Math.max(highlighted(), 0) - 1;
    highlight([...list.children].at(place % list.children.length));
  } else if (event.key === "Enter") {
    if (searched !== box.value) await search();
    if (searched === box.value) list.children[highlighted()]?.click();
  } else if (event.key === "Escape") {
    box.blur();
  }
};
byId("found").onmousedown = (event) => event.preventDefault(); // or it would close before the click
addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.matches("input, select")) {
    event.preventDefault();
    box.focus({ preventScroll: true });
  }
});
