// Calls to the service. The token lasts as long as the browser's tab.

import { h } from "./dom.js";

const TOKEN_KEY = "ridgeid token";
const OBJECT_URL_MILLISECONDS = 60_000;

export class Refusal extends Error {
  constructor(status, { detail, errors = [] }) {
    super(detail);
    Object.assign(this, { status, errors });
  }
}

export const hasToken = () => sessionStorage.getItem(TOKEN_KEY) !== null;
export const keepToken = (token) => sessionStorage.setItem(TOKEN_KEY, token);

/** `body` is a file, or JSON as text. Paths are relative, so that a proxy may serve ridgeid under a prefix. */
async function send(path, { method = "GET", body, headers = {}, signal } = {}) {
  if (hasToken()) headers.Authorization = `Bearer ${sessionStorage.getItem(TOKEN_KEY)}`;
  if (body) headers["Content-Type"] = body instanceof Blob ? "application/octet-stream" : "application/json";
  const reply = await fetch(path, { method, body, headers, signal }).catch(() => {
    throw new Refusal(0, { detail: "The service is not answering." });
  });
  if (reply.ok) return reply;
  if (reply.status === 401) dispatchEvent(new Event("unauthorized"));
  throw new Refusal(
    reply.status,
    await reply.json().catch(() => ({ detail: `The service answered ${reply.status}.` })),
  );
}

export const get = async (path, options) => (await send(path, options)).json();
export const post = async (path, body) => (await send(path, { method: "POST", body })).json();
export const remove = (path) => send(path, { method: "DELETE" });

/** A plain link could not carry the token. */
export async function download(path, filename) {
  const href = URL.createObjectURL(await (await send(path)).blob());
  h("a", { href, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(href), OBJECT_URL_MILLISECONDS);
}

export function showTrouble(message) {
  Object.assign(document.getElementById("trouble"), { textContent: message, hidden: !message });
}

/** Call `step` until the view is left, with the pause in milliseconds that it returns. It outlasts a restart. */
export async function poll(signal, step) {
  const RETRY_MILLISECONDS = 2000;
  for (let pause = 0, troubled = false; pause != null && !signal.aborted;) {
    try {
      pause = await step();
      if (troubled) showTrouble("");
      troubled = false;
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof Refusal) || (error.status > 0 && error.status < 500)) throw error;
      showTrouble(`${error.message} Trying again…`);
      [pause, troubled] = [RETRY_MILLISECONDS, true];
    }
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}
