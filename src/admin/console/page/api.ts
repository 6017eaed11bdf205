const TIMEOUT_MS = 15_000;

export class Refused extends Error {}

/**
 * The password stays in this object and goes out in a header that only this page can set. No cookie is made and the
 * browser learns no login, so another site has nothing to ride on.
 */
export class Api {
  readonly #authorization: string;

  constructor(user: string, password: string) {
    const bytes = new TextEncoder().encode(`${user}:${password}`);
    this.#authorization = `Basic ${btoa(String.fromCharCode(...bytes))}`;
  }

  async get<Answer>(route: string, query: Record<string, string> = {}): Promise<Answer> {
    const response = await fetch(`api/${route}?${new URLSearchParams(query)}`, {
      headers: { authorization: this.#authorization },
      credentials: "omit",
      signal: AbortSignal.timeout(TIMEOUT_MS),
    }).catch(() => {
      throw new Error("The node does not answer");
    });
    if (response.ok) return response.json();
    const { reason = `Status ${response.status}` } = await response.json().catch(() => ({}));
    throw response.status === 401 ? new Refused(reason) : new Error(reason);
  }
}
