// Ids and labels reach the page only as text nodes and property values, never as markup.

const SOURCES = {
  model: "From this user's history",
  attributes: "From this user's attributes",
  popular: "Popular items: nothing to go on yet",
  trending: "Trending items: nothing to go on yet",
};
const GROUPS = {
  popular: "How many users like it",
  trending: "How much it has been liked lately",
  taste: "The user's long-run taste",
  recent: "How like the user's recent items it is",
  together: "How often it goes with the user's items",
  repeat: "The user has taken it before",
};
const byId = (id) => document.getElementById(id);
const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
const nameOf = (row) => row.label ?? row.item;
const shortened = (text) => (text.length > 60 ? `${text.slice(0, 59)}…` : text);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child != null));
  return made;
}

const span = (className, ...children) => element("span", { className }, ...children);
// <bdi> keeps one label's writing direction from spilling into its neighbours.
const isolated = (text, className = "") => element("bdi", { className }, text);

// Talking to the server

let signingIn = null;

function signIn(wasRefused) {
  signingIn ??= new Promise((resolve) => {
    const dialog = byId("sign-in");
    byId("token-problem").textContent = wasRefused ? "That token was refused." : "";
    dialog.onclose = () => signingIn && !dialog.open && dialog.showModal();
    dialog.onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.setItem("token", byId("token").value);
      byId("token").value = "";
      signingIn = null;
      dialog.close();
      resolve();
    };
    dialog.showModal();
  });
  return signingIn;
}

async function call(method, path, query = {}, body = undefined) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, {
    method,
    body: JSON.stringify(body),
    cache: "no-store",
    headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
  }).catch(() => {
    throw new Error("The server does not answer. Check that it is running.");
  });
  if (response.status === 401) {
    if (token === sessionStorage.getItem("token")) await signIn(token !== null);
    return call(method, path, query, body);
  }
  const content = await response.json().catch(() => null);
  if (!response.ok) throw new Error(content?.error ?? `The server answered ${response.status}.`);
  return content;
}

/** Fetches from a route, and gives null for an answer that a later request has overtaken. */
function newestOnly(path) {
  let newest = 0;
  return async (query) => {
    const mine = ++newest;
    const content = await call("GET", path, query);
    return mine === newest ? content : null;
  };
}

const fetchOverview = newestOnly("console/overview");
const fetchUser = newestOnly("console/user");
const fetchItem = newestOnly("console/item");
const fetchMatches = newestOnly("console/search");

let noticeTimer;

function notify(text, isProblem = false) {
  Object.assign(byId("notice"), { textContent: text, className: isProblem ? "problem" : "" });
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => byId("notice").replaceChildren(), isProblem ? 10000 : 4000);
}

addEventListener("unhandledrejection", (event) => notify(event.reason.message, true));

// The address holds what is on show, so that links and the back button work.

const chosen = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const addressOf = (choice) => `#${new URLSearchParams({ ...chosen(), ...choice })}`;
const choose = (choice) => location.assign(addressOf(choice));
const shown = { overview: null, user: null, page: null, item: null };

// Rows

function itemName(row) {
  const id = row.label == null ? null : isolated(row.item, "id");
  const name = span("name", isolated(nameOf(row), "label"), id);
  name.title = row.label == null ? row.item : `${row.label} (${row.item})`;
  return name;
}

function score(value, best) {
  const bar = span("bar");
  bar.style.setProperty("--share", `${best > 0 ? (100 * Math.max(value, 0)) / best : 0}%`);
  return span("score", value.toFixed(2), bar);
}

function listRow(row, onclick, ...cells) {
  const button = element("button", { type: "button", className: "row", onclick }, ...cells);
  const made = element("li", {}, button);
  made.dataset.item = row.item;
  return made;
}

function fill(id, rows, ifEmpty) {
  const list = byId(id);
  const focused = [...list.children].findIndex((row) => row.contains(document.activeElement));
  list.replaceChildren(...(rows.length ? rows : [element("li", { className: "empty" }, ifEmpty)]));
  list.children[focused]?.querySelector("button")?.focus({ preventScroll: true });
}

// The user and their list

function reasonsFor(row) {
  if (!row.reasons.length) return null;
  const parts = row.reasons.flatMap((past, place) => [
    place ? " and " : "Because of ",
    isolated(nameOf(past)),
  ]);
  const detail = span("detail", ...parts);
  detail.title = row.reasons.map((past) => `${nameOf(past)}: +${past.amount.toFixed(3)}`).join("\n");
  return detail;
}

/** The score by group of signals, largest first. A score that is all one group needs no split. */
function groupsOf(row) {
  const groups = Object.entries(row.groups).filter(([, amount]) => Math.abs(amount) >= 0.05);
  if (groups.length < 2) return null;
  groups.sort(([, a], [, b]) => b - a);
  const chips = groups.map(([name, amount]) => {
    const chip = span(amount > 0 ? "for" : "", `${name} ${amount > 0 ? "+" : "−"}${Math.abs(amount).toFixed(1)}`);
    chip.title = GROUPS[name] ?? "";
    return chip;
  });
  return span("groups", ...chips);
}

function movement(place, before) {
  if (before === undefined || before === place) return null;
  if (before < 0) return span("move new", "new");
  return before > place ? span("move up", `↑ ${before - place}`) : span("move", `↓ ${place - before}`);
}

function showRecommendations(page, earlier) {
  const list = byId("recommendations");
  const tops = new Map([...list.children].map((row) => [row.dataset.item, row.offsetTop]));
  const rows = page.items.map((row, place) => {
    const before = earlier?.items.findIndex((each) => each.item === row.item);
    const made = listRow(
      row,
      () => sendEvent(row),
      span("rank", String(place + 1)),
      span("words", itemName(row), reasonsFor(row), groupsOf(row)),
      movement(place, before),
      score(row.score, page.items[0].score),
    );
    const inspect = { type: "button", className: "inspect", onclick: () => choose({ item: row.item }) };
    made.append(element("button", { ...inspect, ariaLabel: `Items similar to ${nameOf(row)}` }, "Similar"));
    made.classList.toggle("fresh", before === -1);
    return made;
  });
  byId("source").textContent = SOURCES[page.source];
  fill("recommendations", rows, "Nothing is left to recommend.");
  if (!earlier || matchMedia("(prefers-reduced-motion: reduce)").matches) return;
  for (const row of rows.filter((each) => tops.has(each.dataset.item))) {
    const from = `translateY(${tops.get(row.dataset.item) - row.offsetTop}px)`;
    row.animate({ transform: [from, "none"] }, { duration: 450, easing: "ease-in-out" });
  }
}

function valueOf({ value, weight }) {
  if (shown.overview?.like_above != null) return weight === 0 ? "seen" : value > 0 ? "liked" : "disliked";
  return `${shown.overview?.rating != null ? "rated" : "value"} ${Number(value.toPrecision(6))}`;
}

function showHistory(page, earlier) {
  const rows = page.history.map((row) => {
    const facts = [row.time?.slice(0, 10), valueOf(row)];
    const detail = span("detail", facts.filter(Boolean).join(" · "));
    const made = listRow(row, () => choose({ item: row.item }), span("words", itemName(row), detail));
    const isSame = (each) => each.item === row.item && each.time === row.time;
    made.classList.toggle("fresh", earlier !== null && !earlier.history.some(isSame));
    return made;
  });
  const rest = page.history_length - rows.length;
  if (rest) rows.push(element("li", { className: "empty" }, `and ${counted(rest, "more item")}`));
  fill("history", rows, "No events yet. Click a recommendation to send the first.");
}

async function showUser() {
  const { user } = chosen();
  const page = user ? await fetchUser({ user }) : null;
  if (!page) return;
  const earlier = shown.user === user ? shown.page : null;
  Object.assign(shown, { user, page });
  const attributes = Object.entries(page.attributes).map(([name, value]) => `${name}: ${value}`);
  byId("user-name").replaceChildren(isolated(user));
  byId("user-about").textContent = [counted(page.history_length, "item"), ...attributes].join(" · ");
  showHistory(page, earlier);
  showRecommendations(page, earlier);
}

// The item and its neighbours

async function showItem() {
  const { item } = chosen();
  const page = item ? await fetchItem({ item }) : null;
  if (!page) return;
  shown.item = page;
  const facts = [page.label != null && page.item, counted(page.audience, "user"), page.hidden && "hidden"];
  byId("item-name").replaceChildren(isolated(nameOf(page)));
  byId("item-about").textContent = facts.filter(Boolean).join(" · ");
  byId("item-actions").hidden = false;
  byId("hide").textContent = page.hidden ? "Unhide" : "Hide from lists";
  const rows = page.similar.map((row) =>
    listRow(row, () => choose({ item: row.item }), span("words", itemName(row)), score(row.score, 1)),
  );
  fill("similar", rows, "The model has learned nothing about this item yet.");
}

// The model

let overviewTimer;

async function showOverview() {
  clearTimeout(overviewTimer);
  overviewTimer = setTimeout(poll, 5000);
  const overview = await fetchOverview();
  if (!overview) return;
  const earlier = shown.overview;
  shown.overview = overview;
  const facts = {
    Model: `${overview.recipe.kind}, ${counted(overview.recipe.factors, "factor")}`,
    Users: overview.users,
    Items: overview.items,
    "Events learned": overview.events_applied,
  };
  const described = ([name, value]) =>
    element("div", {}, element("dt", {}, name), element("dd", {}, value.toLocaleString("en")));
  byId("facts").replaceChildren(...Object.entries(facts).map(described));
  const { running, error } = overview.refit;
  Object.assign(byId("refit"), { disabled: running, textContent: running ? "Refitting…" : "Refit" });
  if (!earlier) offerEventKinds(overview);
  if (running) {
    clearTimeout(overviewTimer);
    overviewTimer = setTimeout(poll, 400);
  } else if (earlier?.refit.running) {
    notify(error ? `The refit failed. ${error}` : "The refit is done.", error !== null);
    await Promise.all([showUser(), showItem()]);
  }
}

function poll() {
  if (document.hidden) overviewTimer = setTimeout(poll, 1000);
  else showOverview();
}

function offerEventKinds({ event_values: values, rating }) {
  const types = Object.keys(values);
  byId("event-type").replaceChildren(...types.map((type) => new Option(type, type)));
  byId("event-type").hidden = !types.length;
  Object.assign(byId("rating"), { hidden: types.length > 0 || rating === null, value: rating ?? "" });
  byId("sending").hidden = !types.length && rating === null;
  byId("sending-name").textContent = types.length ? "A click sends" : "A click rates the item";
}

// Changes

async function sendEvent(row) {
  if (shown.user === null) return notify("Choose a user first.", true);
  const event = { user: shown.user, item: row.item };
  if (!byId("event-type").hidden) event.event = byId("event-type").value;
  if (!byId("rating").hidden) {
    if (!byId("rating").reportValidity()) return;
    event.value = byId("rating").valueAsNumber;
  }
  await call("POST", "v1/events", {}, { events: [event] });
  notify(`Learned an event: user ${shortened(event.user)}, ${shortened(nameOf(row))}`);
  history.replaceState(null, "", addressOf({ item: row.item }));
  await Promise.all([showUser(), showItem(), showOverview()]);
}

byId("send").onclick = () => sendEvent(shown.item);

byId("hide").onclick = async () => {
  await call(shown.item.hidden ? "DELETE" : "PUT", "v1/hidden", { item: shown.item.item });
  await Promise.all([showUser(), showItem()]);
};

byId("refit").onclick = async () => {
  shown.overview.refit = await call("POST", "v1/refit");
  await showOverview();
};

// Searching

const search = byId("search");
const matches = byId("matches");
let searchTimer;
let searched = null;

function setOpen(isOpen) {
  matches.hidden = !isOpen;
  search.ariaExpanded = String(isOpen);
}

function highlight(place) {
  const options = [...matches.children];
  const active = options.at(place % options.length);
  for (const option of options) option.ariaSelected = String(option === active);
  search.setAttribute("aria-activedescendant", active?.id ?? "");
  active?.scrollIntoView({ block: "nearest" });
}

function match(side, id, name, detail) {
  const onclick = () => {
    choose({ [side]: id });
    search.value = "";
    search.blur();
  };
  const made = element("li", { role: "option", onclick }, span("kicker", side), name, span("detail", detail));
  made.dataset[side] = id;
  return made;
}

async function showMatches() {
  clearTimeout(searchTimer);
  const text = search.value;
  const found = await fetchMatches({ text });
  if (!found) return;
  const userMatch = (user, detail) => match("user", user, span("name", isolated(user, "label")), detail);
  const options = [
    ...found.users.map((row) => userMatch(row.user, counted(row.pairs, "item"))),
    ...found.items.map((row) => match("item", row.item, itemName(row), counted(row.pairs, "user"))),
    ...(found.new_user === null ? [] : [userMatch(found.new_user, "start as a new user")]),
  ];
  options.forEach((option, place) => (option.id = `match-${place}`));
  matches.replaceChildren(...options);
  searched = text;
  setOpen(document.activeElement === search);
  const exact = [...found.users, ...found.items].findIndex((row) => (row.user ?? row.item) === text);
  highlight(Math.max(exact, 0));
}

search.onfocus = showMatches;
search.onblur = () => setOpen(false);
search.oninput = () => {
  clearTimeout(searchTimer);
  searchTimer = setTimeout(showMatches, 120);
};
search.onkeydown = async (event) => {
  const active = () => [...matches.children].findIndex((option) => option.ariaSelected === "true");
  if (event.isComposing) return;
  if (event.key === "ArrowDown" || event.key === "ArrowUp") {
    event.preventDefault();
    highlight(active() + (event.key === "ArrowDown" ? 1 : -1));
  } else if (event.key === "Enter") {
    if (searched !== search.value) await showMatches();
    if (searched === search.value) matches.children[active()]?.click();
  } else if (event.key === "Escape") {
    search.blur();
  }
};
matches.onmousedown = (event) => event.preventDefault(); // or the list would close before the click
addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.matches("input, select")) {
    event.preventDefault();
    search.focus();
  }
});

// Starting

addEventListener("hashchange", () => {
  if (chosen().user !== shown.user) showUser();
  showItem();
});

async function start() {
  fill("history", [], "Find a user to see their history.");
  fill("recommendations", [], "Find a user, or type a new id.");
  fill("similar", [], "Find an item to see its neighbours.");
  await showOverview();
  if (!chosen().user) {
    const [busiest] = (await call("GET", "console/search")).users;
    if (busiest) history.replaceState(null, "", addressOf({ user: busiest.user }));
  }
  await showUser();
  const [best] = shown.page?.items ?? [];
  if (best && !chosen().item) history.replaceState(null, "", addressOf({ item: best.item }));
  await showItem();
}

start();
