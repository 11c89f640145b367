// Requests to the server. The page's actions go one at a time, in the order of the user's clicks.

export async function request(path, body) {
  const posted = { method: "POST", headers: { "Content-Type": "application/json" } };
  const response = await fetch(`/api/${path}`, body && { ...posted, body: JSON.stringify(body) });
  if (response.status === 204) return null;
  if (response.ok) return response.json();
  const refusal = await response.json().catch(() => ({}));
  throw new Error(refusal.detail ?? `The server answered ${response.status}.`);
}

let queue = Promise.resolve();

export function inTurn(action) {
  const result = queue.then(action);
  queue = result.catch(() => {});
  return result;
}
