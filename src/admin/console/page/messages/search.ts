import { useEffect, useState } from "preact/hooks";
import { getJson } from "../api/requests.ts";
import { queryString } from "../state/address.ts";
import type { ApiMessage, ApiMessagePage, SearchTerms } from "./shapes.ts";

export const MESSAGES_PER_PAGE = 25;
/** Enough for a row. A message's own view asks for more of it. */
const PREVIEW_BYTES = 200;

export interface SearchProgress extends ApiMessagePage {
  readonly isSearching: boolean;
  readonly failure?: string;
}

const NOT_BEGUN: SearchProgress = { items: [], cursor: null, scanned: 0, total: 0, isSearching: true };

/**
 * Finds one page of messages from `start`. The broker searches for only a second at a time, so this asks again until the
 * page is full or the queue ends. It starts over when `attempt` changes, and otherwise the page stays as it was found.
 */
export function useSearch(path: string, terms: SearchTerms, start: string, attempt: number): SearchProgress {
  const [progress, setProgress] = useState(NOT_BEGUN);
  useEffect(() => {
    const stop = new AbortController();
    const search = async (): Promise<void> => {
      let [items, scanned]: [readonly ApiMessage[], number] = [[], 0];
      for (let cursor: string | null = start; cursor !== null && items.length < MESSAGES_PER_PAGE; ) {
        const query: string = queryString({
          ...terms,
          cursor,
          count: MESSAGES_PER_PAGE - items.length,
          truncate: PREVIEW_BYTES,
        });
        const page: ApiMessagePage = await getJson<ApiMessagePage>(path + query, stop.signal);
        if (stop.signal.aborted) return;
        items = [...items, ...page.items];
        scanned += page.scanned;
        cursor = page.cursor;
        setProgress({ ...page, items, scanned, isSearching: cursor !== null && items.length < MESSAGES_PER_PAGE });
      }
    };
    setProgress(NOT_BEGUN);
    search().catch(({ message }: Error) => {
      if (!stop.signal.aborted) setProgress((known) => ({ ...known, isSearching: false, failure: message }));
    });
    return () => stop.abort();
  }, [path, JSON.stringify(terms), start, attempt]);
  return progress;
}
