// What the server is serving, checked every few seconds. The check also notices its return.

import { notify } from "./notice.js";
import { refresh } from "./panels.js";
import { get } from "./server.js";

const USUAL_MS = 5000;
const EAGER_MS = 1000;

/** The answer of /console/overview. */
export const live = {};

let timer;
let wasAway = false; // the server was down, or this tab was out of sight

const version = () => `${live.model_id} ${live.refit?.completed}`;

/** Resolves to whether the server answered. */
async function update() {
  try {
    Object.assign(live, await get("console/overview"));
    return true;
  } catch (failure) {
    if (failure.status) notify(failure.message, true);
    return false;
  }
}

export async function firstContact() {
  while (!(await update())) await new Promise((resolve) => setTimeout(resolve, EAGER_MS));
}

export async function check() {
  const [before, wasRefitting] = [version(), live.refit.running];
  const isUp = !document.hidden && (await update());
  const { running, error } = live.refit;
  if (wasRefitting && !running)
    notify(error ? `The refit failed. ${error}` : "The refit is done.", error !== null);
  if (isUp) refresh(wasAway || version() !== before);
  wasAway = !isUp;
  checkLater();
}

export function checkLater() {
  clearTimeout(timer);
  timer = setTimeout(check, wasAway || live.refit.running ? EAGER_MS : USUAL_MS);
}
