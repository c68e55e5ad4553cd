// The rules that a list can take: what each asks for, how it reads, and what it adds to a request.

import { counted } from "./dom.js";

export const OPERATORS = {
  $eq: "is",
  $ne: "is not",
  $lt: "is under",
  $lte: "is at most",
  $gt: "is over",
  $gte: "is at least",
};

const condition = ({ attribute, operator, value }) => ({
  [attribute]: operator === "$eq" ? value : { [operator]: value },
});
const inWords = ({ attribute, operator, value }) => `${attribute} ${OPERATORS[operator]} ${value}`;

export const KINDS = {
  where: {
    name: "Filter",
    fields: ["attribute", "operator", "value"],
    words: (rule) => `Only where ${inWords(rule)}`,
    merged: (rules) => (rules.length > 1 ? { $and: rules.map(condition) } : condition(rules[0])),
  },
  boost: {
    name: "Boost",
    fields: ["attribute", "operator", "value", "factor"],
    words: (rule) => `Boost ×${rule.factor} where ${inWords(rule)}`,
    merged: (rules) => rules.map((rule) => [condition(rule), rule.factor]),
  },
  max_per: {
    name: "Limit per value",
    fields: ["attribute", "count"],
    words: (rule) => `At most ${rule.count} per ${rule.attribute}`,
    merged: (rules) => Object.fromEntries(rules.map((rule) => [rule.attribute, rule.count])),
  },
  min_users: {
    name: "Fewest users",
    fields: ["count"],
    words: (rule) => `Only items with at least ${counted(rule.count, "user")}`,
    merged: (rules) => Math.max(...rules.map((rule) => rule.count)),
  },
  pin: {
    name: "Pin",
    fields: ["pinned"],
    words: (rule) => `Pin ${rule.pinned}`,
    merged: (rules) => rules.map((rule) => rule.pinned),
  },
  only_seen: {
    name: "Buy again",
    fields: [],
    words: () => "Only the user's own items",
    merged: () => true,
  },
};

export const describe = (rule) => KINDS[rule.kind].words(rule);

/** The rules in these texts from the address. One that was cut short or mistyped is left out. */
export function readRules(texts) {
  return texts.flatMap((text) => {
    try {
      const rule = JSON.parse(text);
      return KINDS[rule.kind].fields.every((field) => rule[field] != null) ? [rule] : [];
    } catch {
      return [];
    }
  });
}

export function fieldsOf(rules) {
  const kinds = [...new Set(rules.map((rule) => rule.kind))];
  return Object.fromEntries(
    kinds.map((kind) => [kind, KINDS[kind].merged(rules.filter((rule) => rule.kind === kind))]),
  );
}
