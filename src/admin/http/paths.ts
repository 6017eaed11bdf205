import type { IncomingMessage } from "node:http";

/**
 * A browser takes "." and ".." in a path for steps, however they are encoded, so it could not name a queue that is
 * called so, and would reach another. The console writes them as "$." and "$..".
 */
const ESCAPED_DOT_SEGMENT = /(?<=\/)\$(\.\.?)(?=[/?]|$)/g;

/**
 * Returns what gives the path to route a request by. The prefix is optional, so that the commands and a container's
 * probes work without knowing it.
 */
export function pathRewriter(prefix: string): (request: IncomingMessage) => string {
  return ({ url = "/" }) => {
    const path = url.startsWith(`${prefix}/`) ? url.slice(prefix.length) : url;
    return path.replace(ESCAPED_DOT_SEGMENT, (_, dots: string) => "%2E".repeat(dots.length));
  };
}
