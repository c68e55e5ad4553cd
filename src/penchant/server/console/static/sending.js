// The dialog that sends a real event.

import { amend, chosen } from "./address.js";
import { byId, fillFacts, nameOf } from "./dom.js";
import { live } from "./live.js";
import { notify } from "./notice.js";
import { refresh } from "./panels.js";
import { change } from "./server.js";
import { write } from "./writing.js";

const dialog = byId("sending");
const problem = dialog.querySelector(".problem");
const [kind, rating] = [byId("event-kind"), byId("rating")];

// An event that got no answer may have been stored, so sending it again must use the same id.
const unansweredIds = new Map();

// randomUUID is missing from pages served over plain HTTP.
const newId = () => `console-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;

/** [words, fields] for each kind of event that the model tells apart. */
function kinds() {
  if (live.like_above === null)
    return Object.keys(live.event_values).map((event) => [event, { event }]);
  const low = Math.floor(live.like_above);
  return [
    [`Like (a rating of ${low + 1})`, { value: low + 1 }],
    [`Dislike (a rating of ${low})`, { value: low }],
  ];
}

function arrange() {
  kind.replaceChildren(
    ...kinds().map(([words, fields]) => new Option(words, JSON.stringify(fields))),
  );
  const [min, max] = live.scale?.map((end) => Number(end.toPrecision(6))) ?? ["", ""];
  Object.assign(rating, { min, max, value: "" });
  byId("rating-name").textContent = live.scale ? `Rating, from ${min} to ${max}` : "Rating";
  kind.disabled = kind.parentElement.hidden = !kind.options.length;
  rating.disabled = rating.parentElement.hidden = !live.predicts_ratings || !kind.disabled;
  problem.textContent = "";
}

async function send(user, listed) {
  const fields = rating.disabled ? JSON.parse(kind.value || "{}") : { value: rating.valueAsNumber };
  const event = { user, item: listed.item, ...fields };
  const key = JSON.stringify(event);
  if (!unansweredIds.has(key)) unansweredIds.set(key, newId());
  problem.textContent = "";
  byId("confirm").textContent = "Sending…";
  try {
    await change("POST", "v1/events", {}, { events: [{ ...event, id: unansweredIds.get(key) }] });
  } catch (failure) {
    problem.textContent =
      failure.message +
      (failure.mayPass ? " It is safe to send again: the event counts once." : "");
    if (!dialog.open) notify(problem.textContent, true);
    return;
  } finally {
    byId("confirm").textContent = "Send";
  }
  unansweredIds.delete(key);
  dialog.close();
  notify(`Learned an event of user ${user}: ${nameOf(listed)}`);
  // Left in the preview, it would count twice.
  amend({ recent: chosen().recent.filter((item) => item !== listed.item) });
  await refresh(true);
}

export function offerToSend(user, listed) {
  if (user === null) return notify("Choose a user first.", true);
  fillFacts("sending-facts", [
    ["User", user],
    ["Item", nameOf(listed)],
  ]);
  arrange();
  dialog.onsubmit = (event) => {
    event.preventDefault();
    write(() => send(user, listed));
  };
  dialog.showModal();
}

byId("cancel").onclick = () => dialog.close();
addEventListener("popstate", () => dialog.close());
