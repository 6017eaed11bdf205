import { path } from "../api/client.ts";
import { listCommand } from "../api/list.ts";
import { Verbs } from "../command-line/command.ts";

export const exchangeVerbs: Verbs = new Verbs({
  list: listCommand({
    describe: "List exchanges",
    columns: ["vhost", "name", "type", "durable", "policy"],
    optional: ["message_stats.*", "arguments.*", "effective_policy_definition.*"],
    route: "/exchanges",
    routeIn: (vhost) => path`/exchanges/${vhost}`,
  }),
});

export const bindingVerbs: Verbs = new Verbs({
  list: listCommand({
    describe: "List bindings",
    columns: ["vhost", "source", "destination_type", "destination", "routing_key", "arguments"],
    optional: ["arguments.*"],
    route: "/bindings",
    routeIn: (vhost) => path`/bindings/${vhost}`,
  }),
});
