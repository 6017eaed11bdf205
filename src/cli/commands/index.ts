import type { TopCommand } from "../command-line/command.ts";

const NODE = "Run a node";
const MESSAGES = "Send and receive, with any AMQP 0-9-1 broker";
const LOOK = "Look at a running cluster";
const MANAGE = "Manage a running cluster";

/** Every first word of the command line. Nothing here imports a command before it is named. */
export const COMMANDS: Readonly<Record<string, TopCommand>> = {
  serve: {
    heading: NODE,
    describe: "Run a broker node",
    load: async () => (await import("./serve.ts")).serveCommand,
  },
  repair: {
    heading: NODE,
    describe: "Check a stopped node's data directory, and salvage a damaged one",
    load: async () => (await import("./repair.ts")).repairCommand,
  },
  backup: {
    heading: NODE,
    describe: "Copy a running node's definitions and messages into one file",
    load: async () => (await import("./backup/backup.ts")).backupCommand,
  },
  restore: {
    heading: NODE,
    describe: "Check a backup, and make a new data directory of it",
    load: async () => (await import("./backup/restore.ts")).restoreCommand,
  },
  publish: {
    heading: MESSAGES,
    describe: "Publish each line of stdin as a message",
    load: async () => (await import("./amqp/publish.ts")).publishCommand,
  },
  consume: {
    heading: MESSAGES,
    describe: "Write a queue's messages to stdout, one a line",
    load: async () => (await import("./amqp/consume.ts")).consumeCommand,
  },
  shovel: {
    heading: MESSAGES,
    describe: "Move a queue's messages from one broker to another, once",
    load: async () => (await import("./amqp/shovel.ts")).shovelCommand,
  },
  perf: {
    heading: MESSAGES,
    describe: "Measure throughput and latency",
    load: async () => (await import("./perf.ts")).perfCommand,
  },
  status: {
    heading: LOOK,
    describe: "Show each node's memory, disk and alarms, and the totals",
    load: async () => (await import("./status.ts")).statusCommand,
  },
  flow: {
    heading: LOOK,
    describe: "Say who is slowed down or stuck, and why",
    load: async () => (await import("./flow.ts")).flowCommand,
  },
  events: {
    heading: LOOK,
    describe: "Show recent changes, alarms and elections, and who caused them",
    load: async () => (await import("./events.ts")).eventsCommand,
  },
  certificate: {
    heading: LOOK,
    describe: "List a node's TLS certificates, and check whether one expires soon",
    load: async () => (await import("./access/certificate.ts")).certificateVerbs,
  },
  connection: {
    heading: LOOK,
    describe: "List and close connections",
    load: async () => (await import("./clients.ts")).connectionVerbs,
  },
  channel: {
    heading: LOOK,
    describe: "List channels",
    load: async () => (await import("./clients.ts")).channelVerbs,
  },
  session: {
    heading: LOOK,
    describe: "List the sessions of AMQP 1.0",
    load: async () => (await import("./clients.ts")).sessionVerbs,
  },
  link: {
    heading: LOOK,
    describe: "List the links of AMQP 1.0, with their credit",
    load: async () => (await import("./clients.ts")).linkVerbs,
  },
  consumer: {
    heading: LOOK,
    describe: "List consumers",
    load: async () => (await import("./clients.ts")).consumerVerbs,
  },
  queue: {
    heading: MANAGE,
    describe: "List, declare and delete queues, and find and move their messages",
    load: async () => (await import("./queue/verbs.ts")).queueVerbs,
  },
  exchange: {
    heading: MANAGE,
    describe: "List, declare and delete exchanges",
    load: async () => (await import("./exchange.ts")).exchangeVerbs,
  },
  binding: {
    heading: MANAGE,
    describe: "List, declare and delete bindings",
    load: async () => (await import("./binding.ts")).bindingVerbs,
  },
  shovels: {
    heading: MANAGE,
    describe: "List, declare, restart and delete the shovels that run in the broker",
    load: async () => (await import("./shovels.ts")).shovelVerbs,
  },
  policy: {
    heading: MANAGE,
    describe: "List, set and clear policies",
    load: async () => (await import("./policy.ts")).policyVerbs,
  },
  "operator-policy": {
    heading: MANAGE,
    describe: "List, set and clear operator policies, which cap what users may set",
    load: async () => (await import("./policy.ts")).operatorPolicyVerbs,
  },
  user: {
    heading: MANAGE,
    describe: "List, add, change and delete users",
    load: async () => (await import("./access/user.ts")).userVerbs,
  },
  vhost: {
    heading: MANAGE,
    describe: "List, add and delete virtual hosts",
    load: async () => (await import("./access/vhost.ts")).vhostVerbs,
  },
  permission: {
    heading: MANAGE,
    describe: "List, set and clear what users may do in virtual hosts",
    load: async () => (await import("./access/permission.ts")).permissionVerbs,
  },
  definitions: {
    heading: MANAGE,
    describe: "Export and import users, virtual hosts, policies, queues and exchanges",
    load: async () => (await import("./definitions.ts")).definitionVerbs,
  },
  cluster: {
    heading: MANAGE,
    describe: "Show, add and remove nodes",
    load: async () => (await import("./cluster.ts")).clusterVerbs,
  },
  limit: {
    heading: MANAGE,
    describe: "Change the limits of the memory and disk alarms, until the next restart",
    load: async () => (await import("./limit.ts")).limitVerbs,
  },
};
