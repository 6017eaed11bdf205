import { useEffect } from "preact/hooks";
import type { RightsBody, SessionBody, SessionVhostBody } from "../../../http/login/session-bodies.ts";
import { type ApiFailure, getJson, route, send, setToken, token } from "../api/requests.ts";
import { usePolled } from "./polling.ts";
import { Store, useStore } from "./store.ts";

const HEARTBEAT_REST_MS = 1000;
/** With the rest before it, this is the longest that a frozen node looks alive. */
const HEARTBEAT_TIMEOUT_MS = 2500;
export const RIGHTS_REST_MS = 10_000;
const NO_RIGHTS: RightsBody = { configure: false, write: false, read: false };

export type AccessLevel = "policymaker" | "monitoring" | "administrator";

export const session: Store<SessionBody | undefined> = new Store<SessionBody | undefined>(undefined);
/** Why the last heartbeat failed. Empty while the node answers. */
export const outage: Store<string> = new Store("");
/** What the login form says when it opens. */
export const logoutReason: Store<string> = new Store("");
/** Those that the user may see. */
export const vhosts: Store<readonly SessionVhostBody[]> = new Store<readonly SessionVhostBody[]>([]);

export async function logIn(credentials: { username: string; password: string } | { token: string }): Promise<void> {
  const reply = await send<{ token: string }>("POST", "session", credentials);
  logoutReason.set("");
  setToken(reply.token);
}

/** The browser forgets the token even if the node cannot be told. */
export function logOut(): void {
  send("DELETE", "session").catch(() => {});
  setToken(undefined);
}

/** Keeps `session` and `outage` up to date. It goes on while the refreshes are paused. */
export function useHeartbeat(): void {
  useEffect(() => {
    let isStopped = false;
    const beat = async (): Promise<void> => {
      try {
        const body = await getJson<SessionBody>("session", AbortSignal.timeout(HEARTBEAT_TIMEOUT_MS));
        if (isStopped) return;
        if (JSON.stringify(body) !== JSON.stringify(session.value)) session.set(body);
        outage.set("");
      } catch (error) {
        if (!isStopped) heartbeatFailed(error as ApiFailure);
      }
      setTimeout(() => isStopped || void beat(), HEARTBEAT_REST_MS);
    };
    void beat();
    return () => {
      isStopped = true;
      session.set(undefined);
      outage.set("");
      vhosts.set([]);
    };
  }, [useStore(token)]);
}

function heartbeatFailed({ status, message }: ApiFailure): void {
  if (status === 401) {
    logoutReason.set("Your session has ended. Log in again to go on.");
    setToken(undefined);
  } else {
    outage.set(message);
  }
}

export function useAccess(level: AccessLevel): boolean {
  return useStore(session)?.access.includes(level) ?? false;
}

/** The names of the vhosts in which the user has this permission on something. */
export function useVhostsWith(right: keyof RightsBody | "is_member"): string[] {
  return useStore(vhosts).flatMap((vhost) => (vhost[right] ? [vhost.name] : []));
}

/** The broker matches the user's patterns against the name, since a browser's regular expressions differ from its own. */
export function useRights(vhost: string, name: string): RightsBody {
  return usePolled<RightsBody>(route`session/vhosts/${vhost}/${name}`, RIGHTS_REST_MS).data ?? NO_RIGHTS;
}
