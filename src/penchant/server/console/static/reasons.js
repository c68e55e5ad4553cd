// Why an item is in a list, in words.

import { byId, fillFacts, isolated, nameOf, span } from "./dom.js";

const SIGNALS = {
  popular: "How many users like it",
  trending: "How much it has been liked lately",
  taste: "The user's long-run taste",
  recent: "How like the user's recent items it is",
  together: "How often it goes with the user's items",
  repeat: "The user has taken it before",
  content: "How well its attributes suit the user",
  newness: "That the item is new",
  biases: "How high this user rates, and this item is rated, in general",
  history: "What the user has looked at",
  attributes: "The user's attributes",
  time: "How ratings have drifted",
  prior: "The taste of a usual user with this many ratings",
  remainder: "What the other parts do not account for",
};

export const opinion = (text) => span(text.startsWith("disliked") ? "tag bad" : "tag", text);

export function because({ causes }) {
  const parts = causes.flatMap((cause, place) => [
    place ? " and " : "Because of ",
    isolated(nameOf(cause)),
    ...(cause.opinion ? [" ", opinion(cause.opinion)] : []),
  ]);
  return parts.length > 0 && span("detail reason", ...parts);
}

/** Only where the item's attributes are the largest part of its score, as for a new one. */
export function suiting({ attributes, groups }) {
  if (groups.content !== Math.max(...Object.values(groups))) return null;
  const parts = attributes.flatMap(({ attribute, value }, place) => [
    place ? " and " : "Suits them by its ",
    isolated(value === null ? attribute : `${attribute} “${value}”`),
  ]);
  return parts.length > 0 && span("detail suiting", ...parts);
}

/** The score by group of signals, largest first. A score that is all one group needs no split. */
function partsOf({ groups }) {
  const parts = Object.entries(groups).filter(([, amount]) => Math.abs(amount) >= 0.05);
  return parts.length < 2 ? [] : parts.sort(([, a], [, b]) => b - a);
}

export function scoreParts(reason) {
  const chips = partsOf(reason).map(([name, amount]) =>
    span(
      amount > 0 ? "for" : "",
      `${name} ${amount > 0 ? "+" : "−"}${Math.abs(amount).toFixed(1)}`,
    ),
  );
  return chips.length > 0 && span("groups", ...chips);
}

export function showLegend(reasons) {
  const names = new Set(reasons.flatMap(partsOf).map(([name]) => name));
  fillFacts(
    "signals",
    Object.entries(SIGNALS).filter(([name]) => names.has(name)),
  );
  byId("legend").hidden = !names.size;
}
