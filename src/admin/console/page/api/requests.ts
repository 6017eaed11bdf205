import { Store } from "../state/store.ts";
import { parseJson, toJson } from "./json.ts";

const READ_TIMEOUT_MS = 15_000;
/** Longer than the broker itself waits for a change. */
const CHANGE_TIMEOUT_MS = 120_000;
/** Several brokers may be behind one proxy, under different paths. */
const TOKEN_KEY = `weir-session ${location.pathname.replace(/index\.html$/, "")}`;

/**
 * The session's token is in local storage, and not in a cookie. A browser sends a cookie to every port of a host, and
 * with requests that other pages make. Local storage belongs to one port, and only this page can put it into a request.
 */
export const token: Store<string | undefined> = new Store(storedToken());
// Logging in or out in one tab counts in all.
addEventListener("storage", () => token.set(storedToken()));

function storedToken(): string | undefined {
  return localStorage.getItem(TOKEN_KEY) ?? undefined;
}

export function setToken(value: string | undefined): void {
  if (value === undefined) localStorage.removeItem(TOKEN_KEY);
  else localStorage.setItem(TOKEN_KEY, value);
  token.set(value);
}

export class ApiFailure extends Error {
  /** 0 if no reply came. */
  readonly status: number;
  /** Of an import, each part that is refused. */
  readonly refusals: readonly string[];

  constructor(status: number, reason: string, refusals: readonly string[] = []) {
    super(reason);
    this.status = status;
    this.refusals = refusals;
  }
}

/** A path under /api, with each name in it encoded. "." and ".." are escaped as `http/paths.ts` of the broker expects. */
export function route(parts: TemplateStringsArray, ...names: string[]): string {
  return String.raw(parts, ...names.map((name) => encodeURIComponent(name).replace(/^\.\.?$/, "$$$&")));
}

export async function getJson<Body>(path: string, signal?: AbortSignal): Promise<Body> {
  return parseJson(await getText(path, signal)) as Body;
}

export function getText(path: string, signal?: AbortSignal): Promise<string> {
  const signals = [AbortSignal.timeout(READ_TIMEOUT_MS), ...(signal ? [signal] : [])];
  return request(path, { signal: AbortSignal.any(signals) });
}

/** A file is sent as it is, and any other body as JSON. */
export async function send<Body = void>(method: "PUT" | "POST" | "DELETE", path: string, body?: object): Promise<Body> {
  const content = body instanceof Blob ? new Blob([body]) : body && toJson(body);
  const text = await request(path, { method, body: content, signal: AbortSignal.timeout(CHANGE_TIMEOUT_MS) });
  return (text === "" ? undefined : parseJson(text)) as Body;
}

/** A PUT replaces whatever has the name, which a form that adds something must not do unawares. */
export async function requireAbsent(path: string, what: string): Promise<void> {
  const exists = await getText(path).then(
    () => true,
    (failure: ApiFailure) => (failure.status === 404 ? false : Promise.reject(failure)),
  );
  if (exists) throw new Error(`There is ${what} of that name already.`);
}

async function request(path: string, options: RequestInit): Promise<string> {
  const headers = new Headers(token.value ? { authorization: `Bearer ${token.value}` } : {});
  if (options.body) headers.set("content-type", "application/json");
  const { ok, status, text } = await fetch(`api/${path}`, { ...options, headers })
    .then(async (response) => ({ ok: response.ok, status: response.status, text: await response.text() }))
    .catch(() => Promise.reject(new ApiFailure(0, "The node does not answer")));
  if (ok) return text;
  // A proxy in between may answer with a page of its own.
  const { reason, refusals }: { reason?: string; refusals?: string[] } = text.startsWith("{") ? JSON.parse(text) : {};
  throw new ApiFailure(status, reason ?? `The request failed with status ${status}`, refusals);
}
