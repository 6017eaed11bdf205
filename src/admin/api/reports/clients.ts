import { setImmediate as nextTurn } from "node:timers/promises";
import { AmqpError } from "../../../amqp/errors.ts";
import { parseExactly, stringifyExactly } from "../../../amqp/exact-json.ts";
import type { Connection } from "../../../connection/connection.ts";
import type { Session } from "../../../connection/session.ts";
import { sum } from "../../../platform/sum.ts";
import type { NodeView } from "../../node-view.ts";
import { SLICE_ROWS, slicesOf } from "../../slices.ts";
import { Survey } from "../../survey.ts";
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
  readonly #listing: Survey<Inquiry, Instalment>;
  readonly #closing: Survey<Selection & { reason: string }, number>;

  constructor(node: NodeView) {
    this.#node = node;
    this.rows = new ClientRows(node);
    this.#listing = new Survey(node, "list-clients", (inquiry) => this.#instalment(inquiry));
    this.#closing = new Survey(node, "close-connections", (order) => this.#closeOwn(order, order.reason));
  }

  async list<Kind extends keyof Rows>(kind: Kind, selection: Selection): Promise<Rows[Kind][]> {
    const listOn = async (member: string): Promise<object[]> => {
      const parts: object[][] = [];
      for (let after: number | undefined = 0; after !== undefined; await nextTurn()) {
        const instalment: Instalment | undefined = await this.#listing.ask(member, { ...selection, kind, after });
        parts.push(instalment ? (parseExactly(instalment.rows) as object[]) : []);
        after = instalment?.after;
      }
      return parts.flat();
    };
    return (await Promise.all(this.#node.broker.groups.members.map(listOn))).flat() as Rows[Kind][];
  }

  async close(selection: Selection, reason: string): Promise<Closure> {
    const { nodes } = this.#node.broker.groups.admission;
    const counts = await Promise.all(nodes.map(({ member }) => this.#closing.ask(member, { ...selection, reason })));
    return {
      count: sum(counts, (count) => count ?? 0),
      silentNodes: nodes.filter((_, i) => counts[i] === undefined).map(({ name }) => name),
    };
  }

  #instalment(inquiry: Inquiry): Instalment {
    const rows: object[] = [];
    for (const [connection, session] of this.#selected(inquiry, inquiry.after)) {
      for (const row of this.rows[inquiry.kind](connection, session, inquiry.queue)) rows.push(row);
      if (rows.length >= SLICE_ROWS) return { rows: stringifyExactly(rows), after: connection.serial };
    }
    return { rows: stringifyExactly(rows) };
  }

  async #closeOwn(selection: Selection, reason: string): Promise<number> {
    const doomed = [...this.#selected(selection, 0)];
    const error = new AmqpError("CONNECTION_FORCED", reason);
    for await (const slice of slicesOf(doomed)) for (const [connection] of slice) connection.close(error);
    return doomed.length;
  }

  *#selected({ name, user, vhosts }: Selection, after: number): Generator<[Connection, Session]> {
    const allowed = vhosts && new Set(vhosts);
    for (const connection of this.#node.listener.connections) {
      const session = connection.serial > after ? connection.session : undefined;
      if (!session || (name !== undefined && connection.name !== name)) continue;
      if (user !== undefined && session.caller.user.name !== user) continue;
      if (!allowed || allowed.has(session.caller.vhostName)) yield [connection, session];
    }
  }
}
