// What came of the lists that were served, as bars. Each type of event has one scale throughout.

import { bar, byId, counted, element, isolated, number, span } from "./dom.js";
import { live } from "./live.js";
import { panel, refresh } from "./panels.js";
import { get } from "./server.js";

const DAY_MS = 86400000;
const FRESH_MS = 15000; // how long an answer stays on show
const COLOURS = 4;

const countOf = (outcome, type) => (Object.hasOwn(outcome.events, type) ? outcome.events[type] : 0);
const rateOf = (outcome, type) =>
  outcome.lists ? (100 * countOf(outcome, type)) / outcome.lists : null;
const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
const rounded = (n) =>
  n.toLocaleString("en", n < 1 ? { maximumSignificantDigits: 2 } : { maximumFractionDigits: 1 });

/** The types of event, commonest first, each with its highest rate. */
function scalesOf(outcomes) {
  const types = [...new Set(outcomes.flatMap((each) => Object.keys(each.events)))];
  const scale = (type) => ({
    type,
    total: sum(outcomes.map((each) => countOf(each, type))),
    highest: Math.max(...outcomes.map((each) => rateOf(each, type))),
  });
  return types.map(scale).sort((a, b) => b.total - a.total);
}

function measure(outcome, { type, highest }, place) {
  const rate = rateOf(outcome, type);
  return span(
    `measure colour-${place % COLOURS}`,
    isolated(type, "type"),
    span(
      "rate",
      element("strong", {}, rate === null ? "–" : rounded(rate)),
      " ",
      span("detail", `(${number(countOf(outcome, type))})`),
    ),
    bar(rate / highest),
  );
}

function modelRow(outcome, scales) {
  const served = `${counted(outcome.lists, "list")} · ${rounded(100 * outcome.fallback_share)}% not personal`;
  const name = span(
    "name",
    isolated(outcome.model_id, "model-id"),
    " ",
    outcome.model_id === live.model_id && span("tag good", "live"),
  );
  const measures = scales.length
    ? scales.map((scale, place) => measure(outcome, scale, place))
    : [span("detail", "No events have come with a list_id.")];
  return element(
    "li",
    {},
    span("words", name, span("detail", served)),
    span("measures", ...measures),
  );
}

function show({ outcomes }) {
  const scales = scalesOf(outcomes);
  const isLive = (outcome) => outcome.model_id === live.model_id;
  const placements = [...Map.groupBy(outcomes, (each) => each.placement)];
  const served = ([, own]) => sum(own.map((each) => each.lists));
  const parts = placements
    .sort((a, b) => served(b) - served(a))
    .flatMap(([placement, own]) => [
      element("h3", { className: "placement" }, isolated(placement)),
      element(
        "ul",
        { className: "rows" },
        ...own.sort((a, b) => isLive(b) - isLive(a)).map((each) => modelRow(each, scales)),
      ),
    ]);
  byId("chart").replaceChildren(...parts);
  byId("no-outcomes").hidden = outcomes.length > 0;
}

const since = (days) => (days ? new Date(Date.now() - days * DAY_MS).toISOString() : null);

panel("outcomes", {
  ask: () => ({ days: byId("period").value, round: Math.floor(Date.now() / FRESH_MS) }),
  load: ({ days }) => get("v1/outcomes", { since: since(days) }),
  show,
});

byId("period").onchange = () => refresh();
