// The users likeliest to want an item. It scores every user, so it is fetched only while open.

import { chosen } from "./address.js";
import { byId, fill, isolated, link, row, score, span } from "./dom.js";
import { notify } from "./notice.js";
import { openUser, panel, refresh } from "./panels.js";
import { get } from "./server.js";

const drawer = byId("audience");

function show({ users }) {
  const line = ({ user, score: value }) => {
    const name = link(() => openUser(user), span("label", "User ", isolated(user)));
    return row(user, span("words", name), score(value, users[0].score));
  };
  fill("likely-users", users.map(line), "There is no one to suggest yet.");
}

function giveUp(failure) {
  if (!failure.mayPass) throw failure;
  drawer.open = false; // or it would be tried again and again
  notify(`The audience did not come. ${failure.message}`, true);
}

panel("audience", {
  ask: () => ({ subject: drawer.open ? chosen().item : null }),
  load: ({ subject }) => get("v1/audience", { item: subject }).catch(giveUp),
  show,
});

drawer.ontoggle = () => refresh();
