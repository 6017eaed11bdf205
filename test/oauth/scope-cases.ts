import { publishing } from "../access/support.ts";

const declaring = (queue) => (channel) => channel.assertQueue(queue);
const binding = (key) => (channel) => channel.bindQueue("q", "amq.topic", key);

/** Settings under which the cases run. The queue `q` exists. */
export const SCOPE_SETTINGS = {
  "auth_oauth2.additional_scopes_key": "roles realm_access.roles",
  "auth_oauth2.scope_aliases.builder": "weir.configure:*/built weir.read:*/*",
  "auth_oauth2.scope_aliases.1.alias": "api://builder",
  "auth_oauth2.scope_aliases.1.scope": "weir.configure:*/built",
};

/** A token's scope or claims, what it tries, and the outcome, which is RabbitMQ's too. */
export const SCOPE_CASES = [
  ["weir.configure:%2F/a", declaring("a"), "ok"],
  ["weir.configure:%2f/a", declaring("ab"), "refused"],
  ["weir.configure:*/a*b*c", declaring("a-b-c"), "ok"],
  ["weir.configure:*/a*b*c", declaring("a-c-b"), "refused"],
  ["weir.configure:*/ab*bc", declaring("abc"), "refused"],
  ["weir.configure:*/a%2A%25%2F%C3%A5+b", declaring("a*%/å b"), "ok"],
  ["weir.configure:*/a%2A", declaring("ab"), "refused"],
  ["weir.configure:*/a.b", declaring("a-b"), "refused"],
  ["weir.configure:*/100% weir.read:*/*", declaring("100%"), "refused"],
  ["weir.read:*/* weir.write:*/*", declaring("a"), "refused"],
  ["weir.configure:other/*", declaring("a"), "no entry"],
  ["weir.configure:*", declaring("a"), "no entry"],
  ["weir.configure:*/*/*/*", declaring("a"), "no entry"],
  ["configure:*/* other.configure:*/* weir.tag:administrator", declaring("a"), "no entry"],
  ["weir.configure:*/q-{sub}", declaring("q-ada"), "ok"],
  ["weir.configure:*/q-{sub}", declaring("q-bob"), "refused"],
  ["weir.write:*/amq.default", publishing("", "q"), "ok"],
  ["weir.write:*/q", publishing("", "q"), "refused"],
  ["weir.write:*/amq.direct/a", publishing("amq.direct", "b"), "ok"],
  ["weir.write:*/amq.topic/eu.*", publishing("amq.topic", "eu.se.1"), "ok"],
  ["weir.write:*/amq.topic/eu.*", publishing("amq.topic", "us.1"), "refused"],
  ["weir.write:*/*", publishing("amq.topic", "a"), "refused"],
  ["weir.write:*/q weir.read:*/amq.topic/eu.*", binding("eu.#"), "ok"],
  ["weir.write:*/q/* weir.read:*/amq.topic/eu.*", binding("#"), "refused"],
  [{ scope: ["weir.configure:*/a"] }, declaring("a"), "ok"],
  [{ scope: "builder" }, declaring("built"), "ok"],
  [{ scope: "", roles: ["api://builder"] }, declaring("built"), "ok"],
  [{ scope: "", realm_access: { roles: ["builder"] } }, declaring("a"), "refused"],
  [{ scope: "", roles: { weir: "configure:*/a", other: "configure:*/b" } }, declaring("a"), "ok"],
  [{ scope: "", roles: { weir: "configure:*/a", other: "configure:*/b" } }, declaring("b"), "refused"],
  [{ scope: "", authorization: { permissions: [{ scopes: ["weir.configure:*/a"] }] } }, declaring("a"), "ok"],
];
