import type { NodeView } from "../node-view.ts";
import { ClientHistory } from "./client-history.ts";
import { MessageHistory } from "./message-history.ts";
import { QueueHistory } from "./queue-history.ts";

/** The parts of a node's history that the API, the diagnosis and the metrics share. It is kept in memory only. */
export class NodeHistory {
  readonly queues: QueueHistory;
  readonly clients: ClientHistory;
  readonly messages: MessageHistory;

  constructor(node: NodeView) {
    this.queues = new QueueHistory(node);
    this.clients = new ClientHistory(node);
    this.messages = new MessageHistory(node);
  }

  /** To be called once in each sample period. */
  async sample(): Promise<void> {
    for (const part of [this.queues, this.clients, this.messages]) await part.sample();
  }
}
