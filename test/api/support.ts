import { expect } from "vitest";

export const EVERYTHING = { configure: ".*", write: ".*", read: ".*" };

/** Calls that must succeed, and return the body. */
export function clientOf(broker, login = "guest:guest") {
  const headers = { authorization: `Basic ${Buffer.from(login).toString("base64")}` };
  const attempt = (method, path, json) => broker.api(method, path, json, headers);
  const must = (method) => async (path, json) => {
    const { status, body } = await attempt(method, path, json);
    expect(status, `${method} ${path}: ${JSON.stringify(body)}`).toBeLessThan(300);
    return body;
  };
  const status = async (...request) => (await attempt(...request)).status;
  return { attempt, status, get: must("GET"), put: must("PUT"), post: must("POST"), delete: must("DELETE") };
}

/** A small company's broker. Every password is the user's name. */
export function definitions() {
  const inMill = (rows) => rows.map((row) => ({ vhost: "sågverk", ...row }));
  return {
    users: [
      { name: "boss", password: "boss", tags: "administrator" },
      { name: "åsa", password: "åsa", tags: [], limits: { "max-channels": 9 } },
    ],
    vhosts: [{ name: "sågverk", metadata: { description: "Timber", tags: ["north"], default_queue_type: "quorum" } }],
    permissions: inMill(["boss", "åsa"].map((user) => ({ user, ...EVERYTHING }))),
    topic_permissions: inMill([{ user: "åsa", exchange: "logs", write: "^pine", read: ".*" }]),
    global_parameters: [{ name: "site", value: { floor: 2 } }],
    parameters: inMill([
      { component: "vhost-limits", name: "limits", value: { "max-queues": 50 } },
      { component: "operator_policy", name: "cap", value: { pattern: "", definition: { "max-length": 70 } } },
    ]),
    policies: inMill([{ name: "brief", pattern: "^planks", "apply-to": "queues", definition: { "message-ttl": 9e6 } }]),
    queues: inMill([
      { name: "planks", durable: true, arguments: {} },
      { name: "bark", durable: true, type: "rabbit_classic_queue", arguments: { "x-max-priority": 3 } },
    ]),
    exchanges: inMill([{ name: "logs", type: "topic", durable: true, arguments: [] }]),
    bindings: inMill([{ source: "logs", destination: "planks", destination_type: "queue", routing_key: "pine.*" }]),
  };
}
