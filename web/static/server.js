// Requests to the review server.

const PATIENCE_MS = 20_000;
const csrfToken = document.querySelector("meta[name=csrf-token]").content;

export class ServerError extends Error {
  constructor(status, message) {
    super(message);
    this.signedOut = status === 401 || status === 403;
    // Sending the same request again cannot help.
    this.final = status === 400;
  }
}

async function send(path, options) {
  let response;
  try {
    response = await fetch(path, { signal: AbortSignal.timeout(PATIENCE_MS), ...options });
    if (response.ok) return await response.json();
  } catch {
    throw new ServerError(0, "The server does not answer.");
  }
  const { error } = await response.json().catch(() => ({}));
  throw new ServerError(response.status, error ?? `The server answered ${response.status}.`);
}

export function get(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== null);
  return send(`${path}?${new URLSearchParams(given)}`);
}

export function post(path, body) {
  return send(path, {
    method: "POST",
    headers: { "Content-Type": "application/json", "X-CSRF-Token": csrfToken },
    body: JSON.stringify(body),
    keepalive: true,
  });
}

// crypto.randomUUID is missing on plain HTTP.
export function randomKey() {
  return [...crypto.getRandomValues(new Uint32Array(4))].map((word) => word.toString(36)).join("");
}

export function pause(milliseconds) {
  return new Promise((resume) => setTimeout(resume, milliseconds));
}
