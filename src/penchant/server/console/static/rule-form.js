// The form that adds a rule to the preview. It offers only what suits the catalogue's attributes.

import { chosen } from "./address.js";
import { byId } from "./dom.js";
import { live } from "./live.js";
import { go } from "./panels.js";
import { KINDS, OPERATORS } from "./rules.js";
import { get } from "./server.js";

const ATTRIBUTE_KINDS = ["category", "categories", "flag", "number", "text"]; // likeliest first

const form = byId("rule-form");
const { kind, attribute, operator, value } = form.elements;

/** Sets a select's [value, text] options. What was chosen stays so, if it is still there. */
function offer(select, options) {
  const before = select.value;
  select.replaceChildren(
    ...options.map(([each, text]) => new Option(text, each, false, each === before)),
  );
}

function arrange() {
  const named = (wanted) =>
    Object.keys(live.attributes).filter((name) => live.attributes[name] === wanted);
  const names = ATTRIBUTE_KINDS.flatMap(named);
  const usable = Object.entries(KINDS).filter(
    ([, { fields }]) => names.length || !fields.includes("attribute"),
  );
  offer(
    kind,
    usable.map(([each, { name }]) => [each, name]),
  );
  offer(
    attribute,
    names.map((name) => [name, name]),
  );
  const isNumber = live.attributes[attribute.value] === "number";
  offer(operator, Object.entries(OPERATORS).slice(0, isNumber ? undefined : 2));
  Object.assign(value, { type: isNumber ? "number" : "text", step: "any" });
  value.pattern = live.attributes[attribute.value] === "flag" ? "true|false" : ".*";
  for (const field of form.querySelectorAll("[name]:not([name=kind])")) {
    field.disabled = field.parentElement.hidden = !KINDS[kind.value].fields.includes(field.name);
  }
  byId("no-attributes").hidden = names.length > 0;
}

async function suggestValues() {
  const name = attribute.value;
  byId("values").replaceChildren();
  const values = name ? await get("console/values", { attribute: name }) : [];
  if (name === attribute.value)
    byId("values").replaceChildren(...values.map((each) => new Option(each)));
}

function entered(field) {
  if (field.type === "number") return field.valueAsNumber;
  const isFlag = field === value && live.attributes[attribute.value] === "flag";
  return isFlag ? field.value === "true" : field.value.trim();
}

byId("rules").ontoggle = () => {
  if (!byId("rules").open) return;
  arrange();
  suggestValues();
};
kind.onchange = arrange;
attribute.onchange = () => {
  value.value = "";
  arrange();
  suggestValues();
};
form.onsubmit = (event) => {
  event.preventDefault();
  const fields = KINDS[kind.value].fields.map((name) => [name, entered(form.elements[name])]);
  const rule = JSON.stringify({ kind: kind.value, ...Object.fromEntries(fields) });
  go({ rule: [...new Set([...chosen().rule, rule])] });
};
