import { readFile } from "node:fs/promises";
import type { FastifyInstance, FastifyReply } from "fastify";

/** Where `npm run build` puts the page, whether this runs from there or from the source. */
const BUILT: URL = new URL("../../../dist/admin/", import.meta.url);

const TYPES: Readonly<Record<string, string>> = {
  html: "text/html; charset=utf-8",
  css: "text/css; charset=utf-8",
  js: "text/javascript; charset=utf-8",
  svg: "image/svg+xml",
};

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
export function addDashboard(app: FastifyInstance): void {
  app.get("/", (_, reply) => sendFile(reply, "dashboard/page/index.html"));
  app.get("/flow/figures.js", (_, reply) => sendFile(reply, "flow/figures.js"));
  app.get<{ Params: { file: string } }>("/dashboard/page/:file", ({ params: { file } }, reply) =>
    /^[a-z-]+\.(js|css|svg)$/.test(file) ? sendFile(reply, `dashboard/page/${file}`) : reply.callNotFound(),
  );
}

async function sendFile(reply: FastifyReply, path: string): Promise<void> {
  const content = await readFile(new URL(path, BUILT)).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "ENOENT") throw error;
  });
  if (!content) return reply.callNotFound();
  await reply.headers({ ...HEADERS, "content-type": TYPES[path.replace(/.*\./, "")] }).send(content);
}
