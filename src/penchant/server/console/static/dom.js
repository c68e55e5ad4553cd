// The pieces that panels are built from. Ids, labels and attributes reach the page only as text
// nodes and property values, never as markup.

export const byId = (id) => document.getElementById(id);
export const number = (n) => n.toLocaleString("en");
export const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
export const nameOf = (row) => row.label ?? row.item;

/** Children that are null or false are left out. */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child != null && child !== false));
  return made;
}

export const span = (className, ...children) => element("span", { className }, ...children);

/** <bdi> keeps one label's writing direction from spilling into its neighbours. */
export const isolated = (text, className = "") => element("bdi", { className }, text);

export const button = (properties, ...children) =>
  element("button", { type: "button", ...properties }, ...children);

export const link = (onclick, name) => button({ className: "link", onclick }, name);

export const itemName = (row) =>
  span("name", isolated(nameOf(row), "label"), " ", row.label != null && isolated(row.item, "id"));

export function bar(share) {
  const made = span("bar");
  made.style.setProperty("--share", `${100 * Math.min(Math.max(share || 0, 0), 1)}%`);
  return made;
}

export const score = (value, best) =>
  span("score", value.toFixed(2), bar(best > 0 && value / best));

/** A line of a list, for the user or item with this id. */
export function row(id, ...cells) {
  const made = element("li", {}, ...cells);
  made.dataset.id = id;
  return made;
}

/** Replaces a list's rows. The keyboard's focus stays in the same place. */
export function fill(id, rows, ifEmpty) {
  const list = byId(id);
  const buttons = () => [...list.querySelectorAll("button")];
  const focused = buttons().indexOf(document.activeElement);
  list.replaceChildren(...(rows.length ? rows : [element("li", { className: "empty" }, ifEmpty)]));
  if (focused >= 0) (buttons()[focused] ?? buttons().at(-1))?.focus({ preventScroll: true });
}

/** Fills a <dl> from [name, value] pairs, leaving out those with no value. */
export function fillFacts(id, facts) {
  const fact = ([name, value]) =>
    element("div", {}, element("dt", {}, isolated(name)), element("dd", {}, isolated(`${value}`)));
  const made = facts.filter(([, value]) => value != null).map(fact);
  // Those that are unchanged are left in place, where someone may be selecting one to copy.
  const before = [...byId(id).children];
  if (made.length !== before.length) return byId(id).replaceChildren(...made);
  before.forEach((each, at) => each.isEqualNode(made[at]) || each.replaceWith(made[at]));
}

/** Labels the button that lengthens a list, or hides it once all the rows are there. */
export function offerMore(id, shown, total) {
  const textContent = `Show more (${number(total - shown)} left)`;
  Object.assign(byId(id), { hidden: shown >= total, textContent });
}
