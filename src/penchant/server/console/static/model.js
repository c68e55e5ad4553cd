// The live model, its refits and the replicas that serve it.

import { byId, counted, fill, fillFacts, isolated, number, row, span } from "./dom.js";
import { check, live } from "./live.js";
import { panel } from "./panels.js";
import { change } from "./server.js";
import { write } from "./writing.js";

const moment = (time) => time && `${time.slice(0, 16).replace("T", " ")} UTC`;

function refitInWords({ running, error }) {
  if (running) return "A refit is running. Lists and events go on meanwhile.";
  return error
    ? `The last refit failed. ${error}`
    : "A refit trains again on all that has been learned, in the background.";
}

function health({ is_live, silence, lag }) {
  if (!is_live) return span("tag bad", `silent for ${number(Math.round(silence))} s`);
  return lag < 1
    ? span("tag good", "up to date")
    : span("tag bad", `${number(Math.round(lag))} s behind`);
}

function replicaRow(replica) {
  const roles = [`model ${replica.model_id}`, replica.leads && "runs the refits"];
  const about = span("detail", roles.filter(Boolean).join(" · "));
  return row(replica.name, span("words", isolated(replica.name, "label"), about), health(replica));
}

function show(facts) {
  const { kind, ...settings } = facts.recipe;
  byId("model-name").textContent = `${kind}, ${counted(settings.factors, "factor")}`;
  byId("refit-about").textContent = refitInWords(facts.refit);
  byId("refit").textContent = facts.refit.running ? "Refitting…" : "Refit";
  byId("refit").ariaDisabled = String(facts.refit.running);
  const sizes = {
    Users: facts.users,
    Items: facts.items,
    Pairs: facts.pairs,
    "Events learned": facts.events_applied,
  };
  fillFacts(
    "sizes",
    Object.entries(sizes).map(([name, size]) => [name, number(size)]),
  );
  fillFacts("model-facts", [
    ["Model id", facts.model_id],
    ["Fitted on data up to", moment(facts.fitted_until)],
    ["Newest event", moment(facts.trained_until)],
    ["Penchant", facts.version],
  ]);
  fillFacts("settings", Object.entries(settings));
  fill("replicas", facts.replicas.map(replicaRow));
}

panel("model", { ask: () => live, load: (facts) => facts, show });

byId("refit").onclick = () =>
  live.refit.running ||
  write(async () => {
    live.refit = await change("POST", "v1/refit");
    await check();
  });
