// The page, its tab, filter and order are all in the fragment of the URL. So a reload or a link keeps them, and the
// console works under any path.
import { Store, useStore } from "./store.ts";

export interface PageAddress {
  /** Decoded: `#/queues/%2F/jobs` has "queues", "/" and "jobs". */
  readonly segments: readonly string[];
  readonly params: URLSearchParams;
}

/** A parameter that is empty or undefined is left out. */
export type UrlParams = Readonly<Record<string, string | number | boolean | undefined>>;

export const address: Store<PageAddress> = new Store(currentAddress());
addEventListener("hashchange", () => address.set(currentAddress()));

function currentAddress(): PageAddress {
  const [path = "", ...query] = location.hash.replace(/^#\/?/, "").split("?");
  return { segments: path.split("/").map(decoded), params: new URLSearchParams(query.join("?")) };
}

function decoded(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    // A percent sign that was typed by hand.
    return segment;
  }
}

export function queryString(params: UrlParams): string {
  const given = Object.entries(params).filter(([, value]) => value !== undefined && value !== "");
  return given.length > 0 ? `?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}` : "";
}

export function href(segments: readonly string[], params: UrlParams = {}): string {
  return `#/${segments.map(encodeURIComponent).join("/")}${queryString(params)}`;
}

export function useParam(name: string): string {
  return useStore(address).params.get(name) ?? "";
}

/** Adds no step to the browser's history, so that Back leaves the page and does not undo a filter letter by letter. */
export function setParams(changes: UrlParams): void {
  const { segments, params } = address.value;
  history.replaceState(null, "", href(segments, { ...Object.fromEntries(params), ...changes }));
  address.set(currentAddress());
}
