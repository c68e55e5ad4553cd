// The address holds all that is on show, so that links, reloading and the back button work.

const VIEWS = ["lists", "outcomes", "model"];
const parameters = () => new URLSearchParams(location.hash.slice(1));

/** `recent` holds the items being tried, and `rule` each rule being tried, as JSON. */
export function chosen() {
  const given = parameters();
  return {
    view: VIEWS.find((view) => view === given.get("view")) ?? VIEWS[0],
    user: given.get("user") || null,
    item: given.get("item") || null,
    recent: given.getAll("recent"),
    rule: given.getAll("rule"),
  };
}

/** The present address with these parts changed. Null removes one. */
export function addressWith(changes) {
  const changed = parameters();
  for (const [name, given] of Object.entries(changes)) {
    changed.delete(name);
    for (const each of [given ?? []].flat()) changed.append(name, each);
  }
  return `#${changed}`;
}

/** Changes the address with no step for the back button. */
export const amend = (changes) => history.replaceState(null, "", addressWith(changes));
