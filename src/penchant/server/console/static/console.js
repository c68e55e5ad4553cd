// Starts the console. Each panel's module wires itself up as it is imported.

import "./audience.js";
import "./history.js";
import "./item.js";
import "./list.js";
import "./model.js";
import "./outcomes.js";
import "./rule-form.js";
import "./search.js";
import { amend, chosen } from "./address.js";
import { checkLater, firstContact } from "./live.js";
import { notify } from "./notice.js";
import { go, refresh } from "./panels.js";
import { get } from "./server.js";

/** Where the address names no user, opens on the busiest. */
async function fillInAddress() {
  const busiest = chosen().user ?? (await get("console/search")).user.best[0]?.id;
  amend({ user: chosen().user ?? busiest });
  await refresh();
}

/** A link that names only an item is about that item, which a phone has far down the page. */
async function followAddress() {
  const { view, user, item } = chosen();
  await Promise.all([refresh(), fillInAddress()]);
  if (view === "lists" && user === null && item !== null) go({}, "item");
}

addEventListener("unhandledrejection", (event) => notify(event.reason.message, true));
await firstContact();
checkLater();
addEventListener("popstate", followAddress);
for (const tab of document.querySelectorAll("nav button")) {
  tab.onclick = () => {
    go({ view: tab.dataset.view }).then(fillInAddress);
    scrollTo(0, 0);
  };
}
followAddress();
