// The clicks and rules being tried on a list. They live in the address, and nowhere else.

import { chosen } from "./address.js";
import { button, byId, element, isolated, nameOf } from "./dom.js";
import { go } from "./panels.js";
import { describe, fieldsOf, readRules } from "./rules.js";
import { get } from "./server.js";

const names = new Map();

export function tryClick(row) {
  names.set(row.item, nameOf(row));
  go({ recent: [...chosen().recent.filter((item) => item !== row.item), row.item] }, "list");
}

/** The body that POST /v1/recommend takes for the list on show. */
export function listRequest() {
  const { user, recent, rule } = chosen();
  return { user, ...(recent.length && { recent }), ...fieldsOf(readRules(rule)) };
}

function chip(part, kept, words) {
  const remove = () => go({ [part]: chosen()[part].filter((each) => each !== kept) }, "list");
  return element(
    "li",
    {},
    isolated(words),
    button({ onclick: remove, ariaLabel: `Remove: ${words}` }, "×"),
  );
}

async function learnName(item) {
  names.set(item, item);
  names.set(item, await get("console/item", { item }).then(nameOf, () => item));
  showPreview();
}

export function showPreview() {
  const { recent, rule } = chosen();
  for (const item of recent) if (!names.has(item)) learnName(item);
  byId("tried").replaceChildren(
    ...recent.map((item) => chip("recent", item, `Clicked ${names.get(item)}`)),
    ...rule.flatMap((text) => readRules([text]).map((each) => chip("rule", text, describe(each)))),
  );
  byId("preview").hidden = !byId("tried").children.length;
  byId("request").textContent = JSON.stringify(listRequest());
}

byId("clear-preview").onclick = () => go({ recent: null, rule: null }, "list");
