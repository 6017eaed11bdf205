// What tools ask in order to learn what a RabbitMQ can do. Weir has no flags: all that it has is always on.
import type { FastifyInstance } from "fastify";
import { found } from "../errors.ts";
import { sendList } from "../listing.ts";
import { openTo } from "../requester.ts";

const FLAGS = Object.entries({
  detailed_queues_endpoint: "The route /api/queues/detailed",
  drop_unroutable_metric: "Dropped unroutable messages are counted",
  empty_basic_get_metric: "Gets that find nothing are counted",
  implicit_default_bindings: "Every queue is bound to the default exchange",
  quorum_queue: "Quorum queues",
  quorum_queue_non_voters: "A new member of a quorum queue votes only when it has caught up",
  stream_queue: "Weir has no streams. NServiceBus uses none, but does not start without this flag",
  user_limits: "Limits on a user's connections and channels",
  virtual_host_metadata: "A virtual host has a description, tags and a default queue type",
}).map(([name, desc]) => ({
  name,
  desc,
  doc_url: "",
  state: "enabled",
  stability: "required",
  require_level: "hard",
  experiment_level: "supported",
  callbacks: [],
  provided_by: "rabbit",
}));

export function addFeatureRoutes(api: FastifyInstance): void {
  api.get("/feature-flags", openTo("monitoring"), (_, reply) => sendList(reply, FLAGS));
  api.put("/feature-flags/:flag/enable", ({ requester }, reply) => {
    found(
      FLAGS.find(({ name }) => name === requester.param("flag")),
      requester.subject,
    );
    return reply.code(204).send();
  });
  // Weir has none of these, and an empty list spares an agent that polls them an error each time.
  for (const url of [
    "/deprecated-features",
    "/deprecated-features/used",
    "/extensions",
    "/federation-links",
    "/federation-links/:vhost",
  ]) {
    api.get(url, openTo("management"), (_, reply) => sendList(reply, []));
  }
}
