import type { FindingCause } from "./body.ts";

/** What an operator can do about each cause. */
export const ADVICE: Readonly<Record<FindingCause, string>> = {
  cut_off: "Start the missing nodes, or mend the network between them.",
  memory_alarm: "Consumers go on. Close connections that hold much, or raise vm_memory_high_watermark.",
  disk_alarm: "Consumers go on. Free some space, or purge queues that nobody needs.",
  no_majority: "Start the missing members. Confirmed messages are safe, and other queues go on.",
  no_leader: "An election takes a moment. A classic queue is back when its node is.",
  slow_disk: "See what else uses that disk, or move the data directory to a faster one.",
  slow_link: "Look at the network and the load of those nodes, or connect publishers to the queue's leader.",
  dead_letters: "Make room in the queues behind its dead-letter exchange, or purge it, which removes them.",
  busy_queue: "Nothing is broken: its publishers are slowed to the pace of the queue.",
  storm: "Light publishers and consumers go first. To take more, spread the heavy ones over more nodes.",
  large_messages: "They take turns. Look for a client that sends one slowly, or raise flow.budget.",
  client: "Only this client is slowed.",
  consumer_prefetch: "Add consumers, make them acknowledge sooner, or raise their prefetch.",
  consumer_credit:
    "Add receivers, make them settle sooner, or let them give more link credit or a larger session window.",
  consumer_socket: "The messages stay in the queue. Look at the consumers' processes and their network.",
  no_consumers: "Start a consumer, or give the queue a length limit.",
  delivery_rate: "Its consumers are not at fault. To deliver more, raise delivery-rate in its policy or its arguments.",
  group_stuck:
    "Other groups go on. Unless a job takes that long, mend the consumer or remove the group's first message. A delivery-limit does that by itself.",
  consumer_hoards:
    "Give it a prefetch (basic.qos), such as 100, so that other consumers get a share. Closing its connection requeues what it holds.",
  consumer_stuck:
    "Unless a job takes that long, the client hangs or forgets to acknowledge. Closing its connection gives the messages to other consumers.",
  consumer_leaks:
    "Unless that job takes so long, the client has a path that neither acknowledges nor rejects. Closing its connection requeues what it holds.",
  requeue_loop:
    "Reject such a message without requeue, and give the queue a dead-letter exchange. A quorum queue's delivery-limit does that by itself.",
  node_down: "Start it again, or replace it with weir cluster replace.",
};

/** A receiver of AMQP 1.0 has no prefetch to set. */
export const HOARDING_LINK_ADVICE =
  "Let it give link credit only as it settles, such as 100 at a time, so that other consumers get a share. Closing its connection requeues what it holds.";
