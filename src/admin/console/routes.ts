import { fileURLToPath } from "node:url";
import fastifyStatic from "@fastify/static";
import type { FastifyInstance } from "fastify";

/** Where `npm run build` puts the page, whether this runs from there or from the source. */
const BUNDLE: string = fileURLToPath(new URL("../../../dist/admin/console/public", import.meta.url));

const HEADERS = {
  "content-security-policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; " +
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "cache-control": "no-cache",
} as const;

/** The page needs no login and holds no data: it asks the API, as whoever logs in. */
export function addConsole(parent: FastifyInstance, pathPrefix: string): void {
  parent.register(async (app) => {
    app.addHook("onRequest", async (_, reply) => void reply.headers(HEADERS));
    await app.register(fastifyStatic, { root: BUNDLE, wildcard: false, cacheControl: false });
    // The page's addresses are relative, so its own must end in a slash.
    if (pathPrefix) app.get(pathPrefix, (_, reply) => reply.redirect(`${pathPrefix}/`));
  });
}
