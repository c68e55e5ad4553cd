// What a user has done, newest first.

import { chosen } from "./address.js";
import { byId, counted, fill, fillFacts, itemName, link, offerMore, row, span } from "./dom.js";
import { openItem, panel, refresh } from "./panels.js";
import { opinion } from "./reasons.js";
import { get } from "./server.js";

const FIRST = 10;
const STEP = 100;

let longer = { user: null, n: FIRST };

const length = () => (longer.user === chosen().user ? longer.n : FIRST);

function pastItem(past) {
  const name = link(() => openItem(past.item), itemName(past));
  const what = past.opinion ? opinion(past.opinion) : `value ${Number(past.value.toPrecision(6))}`;
  return row(
    past.item,
    span("words", name, span("detail", past.time && `${past.time.slice(0, 10)} · `, what)),
  );
}

panel("user", {
  ask: () => ({ subject: chosen().user, n: length() }),
  begin({ subject }, isNewSubject) {
    byId("history-owner").textContent = subject;
    if (isNewSubject) byId("user-about").textContent = "";
  },
  load: ({ subject, n }) => get("console/history", { user: subject, n }),
  show({ items, total, attributes }) {
    byId("user-about").textContent = counted(total, "item");
    fillFacts("user-attributes", Object.entries(attributes));
    fill("history", items.map(pastItem), "The model has no events of this user.");
    offerMore("more-history", items.length, total);
  },
});

byId("more-history").onclick = async () => {
  const before = length();
  longer = { user: chosen().user, n: before + STEP };
  await refresh();
  byId("history").children[before]?.querySelector("button").focus();
};
