// Requests to the review server.

const PATIENCE_MS = 20_000;
const csrfToken = document.querySelector("meta[name=csrf-token]").content;

export const server = {
  signedOut: false,
  // When the first request went unanswered, until the server has been told of the outage.
  awaySince: null,
};

export class ServerError extends Error {
  constructor(status, message) {
    super(message);
    // Sending the same request again cannot help.
    this.final = status === 400;
  }
}

async function send(path, options = {}) {
  // What a signed-out page still has to say stays unsaid until its keyer is back.
  if (server.signedOut) return new Promise(() => {});
  const headers = { "Content-Type": "application/json", "X-CSRF-Token": csrfToken };
  const sentAt = Date.now();
  let response;
  try {
    response = await fetch(path, { headers, signal: AbortSignal.timeout(PATIENCE_MS), ...options });
    if (response.ok) return await response.json();
  } catch {
    server.awaySince ??= sentAt;
    throw new ServerError(0, "The server does not answer.");
  }
  if (response.status >= 500) server.awaySince ??= sentAt;
  if ([401, 403].includes(response.status) && !server.signedOut) {
    server.signedOut = true;
    dispatchEvent(new Event("signedout"));
  }
  const { error } = await response.json().catch(() => ({}));
  throw new ServerError(response.status, error ?? `The server answered ${response.status}.`);
}

export function get(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== null);
  return send(`${path}?${new URLSearchParams(given)}`);
}

export function post(path, body) {
  return send(path, { method: "POST", body: JSON.stringify(body), keepalive: true });
}

// crypto.randomUUID is missing on plain HTTP.
export function randomKey() {
  return [...crypto.getRandomValues(new Uint32Array(4))].map((word) => word.toString(36)).join("");
}

export function pause(milliseconds) {
  return new Promise((resume) => setTimeout(resume, milliseconds));
}
