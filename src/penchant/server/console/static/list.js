// A user's recommendations, fetched as a shop would, and how they moved since the last look.

import { amend, chosen } from "./address.js";
import { button, byId, fill, isolated, itemName, link, nameOf, row, score, span } from "./dom.js";
import { live } from "./live.js";
import { openItem, panel, refresh } from "./panels.js";
import { listRequest, showPreview, tryClick } from "./preview.js";
import { because, scoreParts, showLegend, suiting } from "./reasons.js";
import { get, getList } from "./server.js";

const SOURCES = {
  model: "From this user's history.",
  history: "From the clicks being tried.",
  attributes: "From this user's attributes.",
  popular: "Popular items, as there is nothing to go on yet.",
  trending: "Trending items, as there is nothing to go on yet.",
};

let shown = null;

function movement(place, before) {
  if (before === undefined || before === place) return null;
  if (before < 0) return span("move up", "new");
  return before > place
    ? span("move up", `↑${before - place}`)
    : span("move", `↓${place - before}`);
}

function slideFrom(tops, rows) {
  if (matchMedia("(prefers-reduced-motion: reduce)").matches) return;
  for (const each of rows.filter(({ dataset }) => tops.has(dataset.id))) {
    const from = `translateY(${tops.get(each.dataset.id) - each.offsetTop}px)`;
    each.animate({ transform: [from, "none"] }, { duration: 350, easing: "ease-in-out" });
  }
}

/** The server leaves these out without a word. */
function showLostPins({ pin = [] }, items) {
  const lost = pin.filter((item) => !items.some((each) => each.item === item));
  byId("lost-pins").textContent = lost.length
    ? `Not pinned, as unknown, hidden, seen or filtered out: ${lost.join(", ")}`
    : "";
}

function show({ items, source, reasons, request }) {
  const tops = new Map(
    [...byId("recommendations").children].map((each) => [each.dataset.id, each.offsetTop]),
  );
  const best = Math.max(...items.map((each) => each.score));
  const rows = items.map((listed, place) => {
    const before = shown?.findIndex((each) => each.item === listed.item);
    const name = link(() => openItem(listed.item), itemName(listed));
    const trying = {
      className: "small try",
      ariaLabel: `Try a click on ${nameOf(listed)}`,
      onclick: () => tryClick(listed),
    };
    return row(
      listed.item,
      span("rank", String(place + 1), movement(place, before)),
      span(
        "words",
        name,
        because(reasons[place]),
        suiting(reasons[place]),
        scoreParts(reasons[place]),
      ),
      span("aside", score(listed.score, best), live.follows_clicks && button(trying, "Try")),
    );
  });
  const hint = live.follows_clicks
    ? "“Try” previews a click."
    : "This model learns from ratings, not clicks.";
  byId("source").textContent = `${SOURCES[source]} ${hint}`;
  const advice = request.where ? " A filter matches whole values, and case counts." : "";
  fill("recommendations", rows, `Nothing is left to recommend.${advice}`);
  showLostPins(request, items);
  showLegend(reasons);
  if (shown) slideFrom(tops, rows);
  shown = items;
  if (chosen().item === null && items.length) {
    amend({ item: items[0].item });
    refresh();
  }
}

panel("list", {
  ask: () => ({ subject: listRequest().user, request: listRequest() }),
  begin({ subject }, isNewSubject) {
    byId("user-name").replaceChildren(
      ...(subject === null ? ["No user chosen"] : ["User ", isolated(subject)]),
    );
    showPreview();
    if (!isNewSubject) return;
    shown = null;
    byId("source").textContent = "";
  },
  async load({ request }) {
    const list = await getList(request);
    const item = list.items.map((each) => each.item);
    const { user, recent, only_seen } = request;
    const reasons = await get("console/reasons", { user, item, recent, only_seen });
    return { ...list, reasons, request };
  },
  show,
});
