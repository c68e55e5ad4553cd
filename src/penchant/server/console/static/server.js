// Requests to the server, and saying so when it is slow or gone.

import { byId } from "./dom.js";
import { signIn, token } from "./sign-in.js";

const SLOW_MS = 1000;
const TIMEOUT_MS = 10000;
const CATCHING_UP_MS = 30000; // every replica that is in service has applied a write by then

/** `status` is 0 where no answer came. */
class Failure extends Error {
  constructor(message, status = 0) {
    super(message);
    this.status = status;
    this.mayPass = status === 0 || status === 429 || status >= 500;
  }
}

const slowRequests = new Set();
let isDown = false;

function showConnection() {
  const waiting = slowRequests.size ? "Waiting for the server…" : "";
  byId("connection").textContent = isDown ? "The server does not answer. Trying again…" : waiting;
  byId("connection").className = isDown ? "bad" : "";
}

async function exchange(url, options) {
  const timer = setTimeout(() => {
    slowRequests.add(timer);
    showConnection();
  }, SLOW_MS);
  try {
    const response = await fetch(url, { ...options, signal: AbortSignal.timeout(TIMEOUT_MS) });
    const text = await response.text();
    const isJson = text && response.headers.get("Content-Type") === "application/json";
    isDown = false;
    const { status, headers } = response;
    return { status, headers, content: isJson ? JSON.parse(text) : null };
  } catch {
    isDown = true;
    throw new Failure("The server does not answer. Check that it is running.");
  } finally {
    clearTimeout(timer);
    slowRequests.delete(timer);
    showConnection();
  }
}

/** In `query`, a list repeats its name, and what is null is left out. */
async function call(method, path, query = {}, body = undefined) {
  const sent = token();
  const pairs = Object.entries(query).flatMap(([name, given]) =>
    [given ?? []].flat().map((each) => [name, each]),
  );
  const { status, headers, content } = await exchange(`${path}?${new URLSearchParams(pairs)}`, {
    method,
    body: JSON.stringify(body),
    cache: "no-store",
    headers: {
      "Content-Type": "application/json",
      ...(sent && { Authorization: `Bearer ${sent}` }),
    },
  });
  if (status === 401 || (status === 403 && sent)) {
    if (sent === token()) await signIn(status);
    return call(method, path, query, body);
  }
  if (status >= 400) throw new Failure(content?.error ?? `The server answered ${status}.`, status);
  return { headers, content };
}

// Behind a load balancer, the next read may reach another replica than the write did.
let written = { position: null, at: 0 };

async function read(method, path, query, body) {
  const after = Date.now() - written.at < CATCHING_UP_MS ? written.position : null;
  return (await call(method, path, { ...query, after }, body)).content;
}

export const get = (path, query) => read("GET", path, query);
export const getList = (request) => read("POST", "v1/recommend", {}, request);

export async function change(method, path, query, body) {
  const { headers, content } = await call(method, path, query, body);
  written = { position: content?.position ?? headers.get("Penchant-Position"), at: Date.now() };
  return content;
}
