// Hiding an item from every list, and the panel of those that are hidden.

import {
  button,
  byId,
  counted,
  fill,
  itemName,
  link,
  nameOf,
  offerMore,
  row,
  span,
} from "./dom.js";
import { live } from "./live.js";
import { notify } from "./notice.js";
import { openItem, panel, refresh } from "./panels.js";
import { change, get } from "./server.js";
import { write } from "./writing.js";

const STEP = 100;

let length = 20;

export const setHidden = (listed, isHidden) =>
  write(async () => {
    await change(isHidden ? "PUT" : "DELETE", "v1/hidden", { item: listed.item });
    notify(`${isHidden ? "Hidden from every list" : "Back in the lists"}: ${nameOf(listed)}`);
    await refresh(true);
  });

function hiddenRow(listed) {
  const name = link(() => openItem(listed.item), itemName(listed));
  const unhide = {
    className: "small writes",
    ariaLabel: `Unhide ${nameOf(listed)}`,
    onclick: () => setHidden(listed, false),
  };
  return row(listed.item, span("words", name), button(unhide, "Unhide"));
}

panel("hidden", {
  ask: () => ({ n: length, total: live.hidden }),
  load: ({ n }) => get("console/hidden", { n }),
  show({ items, total }) {
    byId("hidden-about").textContent = counted(total, "item");
    fill(
      "hidden-items",
      items.map(hiddenRow),
      "Nothing is hidden. To hide an item, find it and press “Hide”.",
    );
    offerMore("more-hidden", items.length, total);
  },
});

byId("more-hidden").onclick = () => {
  length += STEP;
  refresh();
};
