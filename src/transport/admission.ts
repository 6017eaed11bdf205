import type { Caller } from "../broker/access/caller.ts";

/**
 * Checks that a client may enter its virtual host, and counts it against the limits on connections. Returns a promise
 * only if the other nodes must count their connections first. A refused client is no longer counted.
 */
export function admit(caller: Caller): Promise<void> | undefined {
  const refuse = (error: unknown): never => {
    caller.quota.vacate();
    throw error;
  };
  try {
    caller.checkMayEnter();
    const counted = caller.quota.take(caller.user, caller.vhost.record);
    // Its permission may be gone by the time that the other nodes have answered.
    return counted?.then(() => caller.checkMayEnter()).catch(refuse);
  } catch (error) {
    return refuse(error);
  }
}
