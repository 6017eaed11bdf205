import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { type ApiFailure, getJson } from "../api/requests.ts";
import { Store, useStore } from "./store.ts";

const DEFAULT_REST_MS = 2000;

export interface Polled<Data> {
  /** The last that arrived. It stays while a later request is under way or has failed. */
  readonly data?: Data;
  readonly failure?: ApiFailure;
}

export const isPaused: Store<boolean> = new Store(false);
/** A refresh would rewrite or move the text, and so end the selection before it is copied. */
export const isTextSelected: Store<boolean> = new Store(false);
document.addEventListener("selectionchange", checkSelection);

const revision = new Store(0);
document.addEventListener("visibilitychange", () => document.hidden || isHeld() || refreshAll());

/** Asks again at once for all that is shown, as after a change. */
export function refreshAll(): void {
  revision.set(revision.value + 1);
}

function checkSelection(): void {
  isTextSelected.set(getSelection()?.isCollapsed === false);
}

function isHeld(): boolean {
  // No event tells that the selected text has left the page.
  checkSelection();
  return isPaused.value || isTextSelected.value || document.hidden;
}

/**
 * Gets `path` of the API now, and again `restMs` after each reply. It rests longer after a slow reply, so that an open
 * console never keeps a busy broker busy. Without a path it gets nothing.
 */
export function usePolled<Data>(path: string | undefined, restMs: number = DEFAULT_REST_MS): Polled<Data> {
  const [polled, setPolled] = useState<Polled<Data>>({});
  const focused = useRef<Element | null>(null);
  const wantedRevision = useStore(revision);

  useEffect(() => {
    if (path === undefined) return undefined;
    const stop = new AbortController();
    let timer: number | undefined;
    const poll = async (isFirst: boolean): Promise<void> => {
      const startedMs = performance.now();
      if (isFirst || !isHeld()) {
        const outcome: Polled<Data> = await getJson<Data>(path, stop.signal).then(
          (data) => ({ data }),
          (failure: ApiFailure) => ({ failure }),
        );
        if (stop.signal.aborted) return;
        focused.current = document.activeElement;
        if (isFirst || !isHeld()) setPolled(({ data }) => ({ data, ...outcome }));
      }
      timer = setTimeout(() => void poll(false), Math.max(restMs, performance.now() - startedMs));
    };
    void poll(true);
    return () => {
      stop.abort();
      clearTimeout(timer);
    };
  }, [path, restMs, wantedRevision]);

  // Most browsers take the focus from a row that moves to another place in its table.
  useLayoutEffect(() => {
    const { current: element } = focused;
    if (element instanceof HTMLElement && document.activeElement === document.body)
      element.focus({ preventScroll: true });
  }, [polled]);
  return polled;
}
