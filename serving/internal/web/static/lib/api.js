// Calls the server.
//
// Live values are polled with ETags rather than streamed: a browser allows six
// HTTP/1.1 connections to a host across all its tabs, and a stream keeps one for good.
import { askForToken, keepToken, token } from "./token.js";
/** @import { Answer } from "./types.js" */

export class Problem extends Error {
  /** @param {{code: string, message: string, hint: string}} fields */
  constructor({ code, message, hint }) {
    super(message);
    this.code = code;
    this.hint = hint;
  }
}

/** @typedef {{body?: object, etag?: string, patience?: number}} Options patience is in milliseconds */

/**
 * Gives a reply that succeeded or is a 304, or else the refusal.
 * @param {string} path @param {AbortSignal} signal @param {string} secret @param {Options} options
 */
async function send(path, signal, secret, { body, etag, patience }) {
  const headers = new Headers();
  if (secret) headers.set("Authorization", `Bearer ${secret}`);
  if (etag) headers.set("If-None-Match", etag);
  if (body) headers.set("Content-Type", "application/json");
  const late = new AbortController();
  const timer = patience && setTimeout(() => late.abort(), patience);
  const init = { signal: AbortSignal.any([signal, late.signal]), headers, method: body ? "POST" : "GET", body: JSON.stringify(body) };
  const reply = await fetch(path, { ...init, cache: "no-store" }).finally(() => clearTimeout(timer)).catch(() => {
    signal.throwIfAborted();
    throw new Problem({ code: "unreachable", message: late.signal.aborted ? "the server does not answer" : "cannot reach the server", hint: "check that it is running" });
  });
  if (reply.ok || reply.status === 304) return reply;
  const fallback = { code: reply.status === 401 ? "unauthorized" : "http", message: `the server replied with status ${reply.status}`, hint: "" };
  return new Problem(await reply.json().then((refusal) => refusal.error ?? fallback, () => fallback));
}

/**
 * Gives a reply that succeeded or is a 304, and asks for a token if the server wants one.
 * @param {string} path @param {AbortSignal} signal @param {Options} [options]
 * @returns {Promise<Response>}
 */
export async function request(path, signal, options = {}) {
  const sent = token();
  const reply = await send(path, signal, sent, options);
  if (reply instanceof Response) return reply;
  if (reply.code !== "unauthorized" && !(reply.code === "forbidden" && path === "v1/tables" && sent)) throw reply;
  if (sent === token()) keepToken((await askForToken(sent ? "That token was refused. Use the read or the admin token." : "This server needs its read token, or its admin token.")) ?? sent);
  return request(path, signal, options);
}

/**
 * Asks for the admin token until the server takes one, or the reader gives up. Only then does it replace theirs.
 * @param {string} path @param {AbortSignal} signal @param {string} reason @param {Options} [options]
 */
export async function requestAsAdmin(path, signal, reason, options = {}) {
  for (let secret = token(), prompt = reason; ; prompt = `That token was refused. ${reason}`) {
    const reply = await send(path, signal, secret, options);
    const refused = reply instanceof Problem && ["unauthorized", "forbidden"].includes(reply.code);
    if (!refused) keepToken(secret);
    if (reply instanceof Response) return reply;
    const entered = refused ? await askForToken(prompt, true) : undefined;
    if (entered === undefined) throw reply;
    secret = entered;
  }
}

/** @template T @param {string} path @param {AbortSignal} signal @param {Options} [options] @returns {Promise<T>} */
export async function getJSON(path, signal, options) {
  return (await request(path, signal, options)).json();
}

const stringOrNumber = /"[^"\\]*(?:\\.[^"\\]*)*"|(-?\d[\d.eE+-]*)/g;

/**
 * Reads JSON with each number as the text of its digits, which JSON.parse would round.
 * @template T @param {Response} reply @returns {Promise<T>}
 */
export async function readExactly(reply) {
  return JSON.parse((await reply.text()).replace(stringOrNumber, (text, digits) => (digits ? `"${digits}"` : text)));
}

/** @param {string} table @param {URLSearchParams} params */
export function tablePath(table, params) {
  const query = String(params).replaceAll("%2C", ",");
  return `v1/tables/${encodeURIComponent(table)}${query && "?"}${query}`;
}

/** Queries that hang must leave connections for the requests that find out why. */
const turns = { free: 4, waiting: /** @type {(() => void)[]} */ ([]) };

/** @template T @param {() => Promise<T>} task */
async function inTurn(task) {
  if (turns.free-- <= 0) await new Promise((resume) => turns.waiting.push(() => resume(undefined)));
  return task().finally(() => {
    turns.free++;
    turns.waiting.shift()?.();
  });
}

/**
 * Returns a function that fetches an answer, and gives the last one again if it has not changed.
 * @param {AbortSignal} signal
 * @returns {(path: string) => Promise<Answer>}
 */
export function revalidating(signal) {
  /** @type {{path: string, etag: string, answer: Answer} | undefined} */
  let last;
  return async (path) => {
    const reply = await inTurn(() => request(path, signal, { etag: last?.path === path ? last.etag : "" }));
    if (reply.status !== 304 || !last) last = { path, etag: reply.headers.get("ETag") ?? "", answer: await readExactly(reply) };
    return last.answer;
  };
}

/**
 * Repeats a task until the signal ends, while the tab is in view. A slow task is
 * repeated less often, so that an open page never keeps the server busy.
 * @param {AbortSignal} signal @param {number} pause in milliseconds
 * @param {() => Promise<void>} task @param {(error: unknown) => void} failed @param {number} [longestPause] after a slow one
 */
export async function watch(signal, pause, task, failed, longestPause = 30_000) {
  while (!signal.aborted) {
    const began = performance.now();
    let least = pause;
    await task().catch((error) => {
      least = Math.max(pause, 3000);
      if (!signal.aborted) failed(error);
    });
    await new Promise((resume) => setTimeout(resume, Math.max(least, Math.min(4 * (performance.now() - began), longestPause))));
    if (document.hidden) await new Promise((resume) => document.addEventListener("visibilitychange", resume, { once: true }));
  }
}

/**
 * Returns a function that ends the signal it gave last, and gives a new one.
 * @param {AbortSignal} parent ends them all
 */
export function superseding(parent) {
  let current = new AbortController();
  return () => {
    current.abort();
    current = new AbortController();
    return AbortSignal.any([parent, current.signal]);
  };
}
