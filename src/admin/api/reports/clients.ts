import { AmqpError } from "../../../amqp/errors.ts";
import { parseExactly, stringifyExactly } from "../../../amqp/exact-json.ts";
import { filterInSlices, forEachInSlices, pause, SLICE_ROWS, slicesOf } from "../../../primitives/slices.ts";
import { sum } from "../../../primitives/sum.ts";
import type { Connection } from "../../../protocols/amqp091/connection.ts";
import { NodeQuery } from "../../node-query.ts";
import type { NodeView } from "../../node-view.ts";
import { ClientRows } from "./client-rows.ts";
import type { ChannelRow, ConnectionRow, ConsumerRow } from "./client-shapes.ts";

interface Rows {
  readonly connections: ConnectionRow;
  readonly channels: ChannelRow;
  readonly consumers: ConsumerRow;
}

/** Picks the connections that have all of these. */
export interface Selection {
  readonly name?: string;
  readonly user?: string;
  readonly vhosts?: readonly string[];
  /** Of their consumers, it keeps those of this queue. */
  readonly queue?: string;
}

export interface Closure {
  readonly count: number;
  /** These may still have such connections. */
  readonly silentNodes: readonly string[];
}

interface Inquiry extends Selection {
  readonly kind: keyof Rows;
  /** The serial number of the last connection that has been reported. */
  readonly after: number;
}

interface Instalment {
  /** As JSON text, since a link would round the long integers in a client's properties. */
  readonly rows: string;
  /** Where to go on, unless this is the last. */
  readonly after?: number;
}

/** Lists and closes the clients of all nodes. A long list comes in instalments, so that no node stalls over it. */
export class ClientReports {
  readonly rows: ClientRows;
  readonly #node: NodeView;
  readonly #listing: NodeQuery<Inquiry, Instalment>;
  readonly #closing: NodeQuery<Selection & { reason: string }, number>;

  constructor(node: NodeView) {
    this.#node = node;
    this.rows = new ClientRows(node);
    this.#listing = new NodeQuery(node, "list-clients", (inquiry) => this.#instalment(inquiry));
    this.#closing = new NodeQuery(node, "close-connections", (order) => this.#closeOwn(order, order.reason));
  }

  async list<Kind extends keyof Rows>(kind: Kind, selection: Selection): Promise<Rows[Kind][]> {
    const listOn = async (member: string): Promise<object[]> => {
      const rows: object[] = [];
      for (let after: number | undefined = 0; after !== undefined; await pause()) {
        const instalment: Instalment | undefined = await this.#listing.ask(member, { ...selection, kind, after });
        for (const row of instalment ? (parseExactly(instalment.rows) as object[]) : []) rows.push(row);
        after = instalment?.after;
      }
      return rows;
    };
    const parts = await Promise.all(this.#node.broker.groups.members.map(listOn));
    return ([] as object[]).concat(...parts) as Rows[Kind][];
  }

  async close(selection: Selection, reason: string): Promise<Closure> {
    const { nodes } = this.#node.broker.groups.admission;
    const counts = await Promise.all(nodes.map(({ member }) => this.#closing.ask(member, { ...selection, reason })));
    return {
      count: sum(counts, (count) => count ?? 0),
      silentNodes: nodes.filter((_, i) => counts[i] === undefined).map(({ name }) => name),
    };
  }

  async #instalment(inquiry: Inquiry): Promise<Instalment> {
    const rows: object[] = [];
    const isSelected = selector(inquiry);
    for await (const slice of slicesOf(this.#node.listener.connections)) {
      for (const connection of slice) {
        const { serial, session } = connection;
        if (serial <= inquiry.after || !session || !isSelected(connection)) continue;
        for (const row of this.rows[inquiry.kind](connection, session, inquiry.queue)) rows.push(row);
        if (rows.length >= SLICE_ROWS) return { rows: stringifyExactly(rows), after: serial };
      }
    }
    return { rows: stringifyExactly(rows) };
  }

  async #closeOwn(selection: Selection, reason: string): Promise<number> {
    const awaitingDeadLetter = await filterInSlices(this.#node.listener.connections, selector(selection));
    const error = new AmqpError("CONNECTION_FORCED", reason);
    await forEachInSlices(awaitingDeadLetter, (connection) => connection.close(error));
    return awaitingDeadLetter.length;
  }
}

export function selector({ name, user, vhosts }: Selection): (connection: Connection) => boolean {
  const allowed = vhosts && new Set(vhosts);
  return (connection) => {
    const caller = connection.session?.caller;
    if (!caller || (name !== undefined && connection.name !== name)) return false;
    return (user === undefined || caller.user.name === user) && (!allowed || allowed.has(caller.vhostName));
  };
}
