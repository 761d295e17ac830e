// Requests to the console. Addresses are relative, so each carries the token in the page's own.

import { byId } from "./dom.js";

export const address = (path, query) => `${path}?${new URLSearchParams(query)}`;

async function request(path, options) {
  let response;
  try {
    response = await fetch(path, options);
  } catch {
    throw new Error("The console does not answer. Is `labctl console` still running?");
  }
  if (response.ok) return response;
  const isJson = response.headers.get("content-type") === "application/json";
  throw new Error(isJson ? (await response.json()).error : await response.text());
}

export const get = async (path, query = {}) => (await request(address(path, query))).json();

export const getBytes = async (path, query) => (await request(address(path, query))).arrayBuffer();

export async function post(path, body = {}) {
  return (await request(path, { method: "POST", body: JSON.stringify(body) })).json();
}

export function notify(text, isError = false) {
  const notice = byId("notice");
  notice.hidden = !text;
  notice.className = isError ? "error" : "";
  notice.firstElementChild.textContent = text;
}

// An event handler whose failure is shown to the operator.
export function action(work) {
  return async (event) => {
    if (event?.type === "submit") event.preventDefault();
    if (event) notify("");
    try {
      await work(event);
    } catch (error) {
      notify(error.message, true);
    }
  };
}
