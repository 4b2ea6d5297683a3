// Talking to the server, through the same routes as any other client.

/**
 * @typedef {{ type?: string | string[], enum?: unknown[], default?: unknown, description?: string,
 *   properties?: Record<string, Schema>, required?: string[] }} Schema
 * @typedef {{ name: string, description: string, inputs: Schema, message_input: string | null }} Info
 * @typedef {{ id: string, kind: string, task: string, agent: string, tool: string | null, arguments: Record<string, unknown>,
 *   parameters?: Schema, answer: string | null, message?: string, options?: string[] }} Question
 * @typedef {{ run_id: string, status: string, raw: string, error: string | null, questions: Question[], created_at: string,
 *   inputs: Record<string, unknown>, message: string | null, usage: { total_tokens: number, cost?: number } }} Run
 * @typedef {{ type: string } & Record<string, any>} RunEvent
 */

const BASE = location.pathname.replace(/\/?$/, "/");
const TOKEN_KEY = `crewkit token ${BASE}`;
const RECONNECT_MILLISECONDS = 1000;

class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {string} path @param {RequestInit} [options] */
async function request(path, options = {}) {
  const token = sessionStorage.getItem(TOKEN_KEY);
  const headers = { ...options.headers, ...(token && { Authorization: `Bearer ${token}` }) };
  const response = await fetch(`${BASE}v1/${path}`, { ...options, headers }).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  throw new Refusal(response.status, body?.error?.message ?? `The server replied ${response.status}.`);
}

/** Keeps a whole number that is too long for JavaScript just as it was written. @param {string} text */
function parseJson(text) {
  /** @type {(key: string, value: unknown, context?: { source?: string }) => unknown} */
  const exactly = (_, value, context) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) && context?.source ? Object(JSON).rawJSON(context.source) : value;
  return JSON.parse(text, exactly);
}

/** @param {string} path */
async function get(path) {
  return parseJson(await (await request(path)).text());
}

/** @param {string} path @param {object} [body] */
async function post(path, body = {}) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return parseJson(await (await request(path, options)).text());
}

/**
 * Hears a run's events until the run has ended, also over a restart of the server. `EventSource` cannot send a token.
 * @param {string} id
 * @param {AbortSignal} signal
 * @param {(event: RunEvent) => void} hear
 */
async function follow(id, signal, hear) {
  let after = "0";
  while (!signal.aborted) {
    try {
      const response = await request(`runs/${id}/events?after=${after}`, { signal });
      if (response.status === 204 || !response.body) return;
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      let unfinished = "";
      for (let read = await reader.read(); !read.done; read = await reader.read()) {
        const messages = (unfinished + read.value).split("\n\n");
        unfinished = messages.pop() ?? "";
        for (const line of messages.flatMap((message) => message.split("\n"))) {
          if (line.startsWith("id: ")) after = line.slice(4);
          if (line.startsWith("data: ")) hear(parseJson(line.slice(6)));
        }
      }
    } catch (error) {
      if (error instanceof Refusal && [401, 403, 404].includes(error.status)) return;
      await new Promise((resolve) => setTimeout(resolve, RECONNECT_MILLISECONDS));
    }
  }
}
