import { parseExactly, stringifyExactly } from "../../../amqp/exact-json.ts";
import type { Actor } from "../../../broker/events/event.ts";
import { filterInSlices, forEachInSlices, pause, SLICE_ROWS, slicesOf } from "../../../primitives/slices.ts";
import { sum } from "../../../primitives/sum.ts";
import type { ClientConnection } from "../../../transport/client.ts";
import type { ClientHistory } from "../../history/client-history.ts";
import { NodeQuery } from "../../node-query.ts";
import type { NodeView } from "../../node-view.ts";
import { ClientRows, type RowOptions } from "./client-rows.ts";
import type { ChannelRow, ConnectionRow, ConsumerRow } from "./client-shapes.ts";

interface Rows {
  readonly connections: ConnectionRow;
  readonly channels: ChannelRow;
  readonly consumers: ConsumerRow;
}

/** Picks the connections that have all of these. */
export interface ClientSelection extends RowOptions {
  readonly name?: string;
  readonly user?: string;
  readonly vhosts?: readonly string[];
}

export interface ClosedConnections {
  readonly count: number;
  /** The nodes that did not answer, and so may still have such connections. */
  readonly silentNodes: readonly string[];
}

interface PageRequest extends ClientSelection {
  readonly kind: keyof Rows;
  /** The serial number of the last connection that has been reported. */
  readonly after: number;
}

interface RowPage {
  /** As JSON text, since a link would round the long integers in a client's properties. */
  readonly rows: string;
  /** Where to go on, unless this is the last. */
  readonly after?: number;
}

/** Lists and closes the clients of all nodes. A long list comes in pages, so that no node stalls over it. */
export class ClientReports {
  readonly #rows: ClientRows;
  readonly #node: NodeView;
  readonly #listing: NodeQuery<PageRequest, RowPage>;
  readonly #closing: NodeQuery<ClientSelection & { reason: string; by: Actor }, number>;

  constructor(node: NodeView, history: ClientHistory) {
    this.#node = node;
    this.#rows = new ClientRows(node, history);
    this.#listing = new NodeQuery(node, "list-clients", (request) => this.#page(request));
    this.#closing = new NodeQuery(node, "close-connections", (order) => this.#closeOwn(order, order.reason, order.by));
  }

  async list<Kind extends keyof Rows>(kind: Kind, selection: ClientSelection): Promise<Rows[Kind][]> {
    const listOn = async (member: string): Promise<object[]> => {
      const rows: object[] = [];
      for (let after: number | undefined = 0; after !== undefined; await pause()) {
        const page: RowPage | undefined = await this.#listing.ask(member, { ...selection, kind, after });
        for (const row of page ? (parseExactly(page.rows) as object[]) : []) rows.push(row);
        after = page?.after;
      }
      return rows;
    };
    const parts = await Promise.all(this.#node.broker.groups.members.map(listOn));
    return ([] as object[]).concat(...parts) as Rows[Kind][];
  }

  async close(selection: ClientSelection, reason: string, by: Actor): Promise<ClosedConnections> {
    const { nodes } = this.#node.broker.groups.admission;
    const counts = await Promise.all(
      nodes.map(({ member }) => this.#closing.ask(member, { ...selection, reason, by })),
    );
    return {
      count: sum(counts, (count) => count ?? 0),
      silentNodes: nodes.filter((_, i) => counts[i] === undefined).map(({ name }) => name),
    };
  }

  async #page(request: PageRequest): Promise<RowPage> {
    const rows: object[] = [];
    const isSelected = selector(request);
    for await (const slice of slicesOf(this.#node.listener.connections)) {
      for (const connection of slice) {
        const { serial, login } = connection;
        if (serial <= request.after || !login || !isSelected(connection)) continue;
        for (const row of this.#rows[request.kind](connection, login, request)) rows.push(row);
        if (rows.length >= SLICE_ROWS) return { rows: stringifyExactly(rows), after: serial };
      }
    }
    return { rows: stringifyExactly(rows) };
  }

  async #closeOwn(selection: ClientSelection, reason: string, by: Actor): Promise<number> {
    const selected = await filterInSlices(this.#node.listener.connections, selector(selection));
    await forEachInSlices(selected, (connection) => connection.closeFor(by, reason));
    return selected.length;
  }
}

export function selector({ name, user, vhosts }: ClientSelection): (connection: ClientConnection) => boolean {
  const allowed = vhosts && new Set(vhosts);
  return (connection) => {
    const { login } = connection;
    if (!login || (name !== undefined && connection.name !== name)) return false;
    return (user === undefined || login.user === user) && (!allowed || allowed.has(login.vhost));
  };
}
