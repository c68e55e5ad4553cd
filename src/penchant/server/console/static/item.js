// One item: its attributes, its neighbours, and what can be done with it.

import { chosen } from "./address.js";
import {
  byId,
  counted,
  fill,
  fillFacts,
  isolated,
  itemName,
  link,
  nameOf,
  row,
  score,
  span,
} from "./dom.js";
import { setHidden } from "./hidden.js";
import { live } from "./live.js";
import { openItem, panel } from "./panels.js";
import { tryClick } from "./preview.js";
import { offerToSend } from "./sending.js";
import { get } from "./server.js";
import { write } from "./writing.js";

let shown = null;

function attributeInWords([name, value]) {
  if (!Array.isArray(value)) return [name, value];
  return [
    name,
    live.attributes[name] === "vector" ? counted(value.length, "number") : value.join(", "),
  ];
}

function neighbour(listed) {
  const name = link(() => openItem(listed.item), itemName(listed));
  return row(listed.item, span("words", name), score(listed.score, 1));
}

function show(page) {
  shown = page;
  const { item, label, pairs, hidden, attributes, similar } = page;
  byId("item-name").replaceChildren(isolated(nameOf(page)));
  byId("item-about").replaceChildren(
    ...(label === null ? [] : [isolated(item), " · "]),
    counted(pairs, "user"),
    ...(hidden ? [" ", span("tag bad", "hidden from every list")] : []),
  );
  byId("try").hidden = !live.follows_clicks;
  byId("hide").textContent = hidden ? "Unhide" : "Hide";
  fillFacts(
    "item-attributes",
    Object.entries(attributes)
      .filter(([, value]) => value !== label)
      .map(attributeInWords),
  );
  fill("similar", similar.map(neighbour), "The model has learned nothing about this item yet.");
}

panel("item", {
  ask: () => ({ subject: chosen().item }),
  begin({ subject }, isNewSubject) {
    if (!isNewSubject) return;
    byId("item-name").replaceChildren(isolated(subject ?? "No item chosen"));
    byId("item-about").textContent = "";
    byId("pinned").value = subject;
  },
  load: ({ subject }) =>
    get("console/item", { item: subject }).catch((failure) => {
      if (failure.status === 404 && subject === chosen().item)
        byId("item-name").textContent = "Item not found";
      throw failure;
    }),
  show,
});

byId("try").onclick = () => tryClick(shown);
// As a write, it cannot open while an earlier event is on its way.
byId("send").onclick = () => write(() => offerToSend(chosen().user, shown));
byId("hide").onclick = () => setHidden(shown, !shown.hidden);
