import { parseExactly, stringifyRow } from "../../../amqp/exact-json.ts";
import type { Actor } from "../../../broker/events/event.ts";
import { filterInSlices, forEachInSlices, pause, SLICE_ROWS, slicesOf } from "../../../primitives/slices.ts";
import { sum } from "../../../primitives/sum.ts";
import type { ClientConnection } from "../../../transport/client.ts";
import type { ClientHistory } from "../../history/client-history.ts";
import { NodeQuery } from "../../node-query.ts";
import type { NodeView } from "../../node-view.ts";
import { ClientRows, type RowOptions } from "./client-rows.ts";
import type { ChannelRow, ConnectionRow, ConsumerRow, LinkRow, SessionRow } from "./client-shapes.ts";

const CHANNEL_IDS = 2 ** 16;

interface Rows {
  readonly connections: ConnectionRow;
  readonly channels: ChannelRow;
  readonly consumers: ConsumerRow;
  readonly sessions: SessionRow;
  readonly links: LinkRow;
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
  /** The position of the last channel that has been reported: by its connection's serial number, then by its id. */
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
    let size = 0;
    for await (const slice of slicesOf(this.#node.listener.connections)) {
      for (const { position, part } of this.#partsOf(slice, request)) {
        for (const row of part) {
          rows.push(row);
          size += 1 + (request.withLinks ? (row as SessionRow).link_count : 0);
        }
        if (size >= SLICE_ROWS) return { rows: stringifyRow(rows), after: position };
      }
    }
    return { rows: stringifyRow(rows) };
  }

  /** A page may end after any channel, since one connection can have thousands of links or consumers. */
  *#partsOf(
    connections: readonly ClientConnection[],
    request: PageRequest,
  ): Generator<{ position: number; part: readonly object[] }> {
    const { kind, after, channel: wanted } = request;
    const isSelected = selector(request);
    for (const connection of connections) {
      const { serial, login } = connection;
      const last = (serial + 1) * CHANNEL_IDS - 1;
      if (last <= after || !login || !isSelected(connection)) continue;
      if (kind === "connections") {
        yield { position: last, part: this.#rows.connections(connection, login, request) };
        continue;
      }
      for (const channel of connection.channels.toSorted((a, b) => a.id - b.id)) {
        const position = serial * CHANNEL_IDS + channel.id;
        if (position <= after || (wanted !== undefined && channel.name !== wanted)) continue;
        yield { position, part: this.#rows[kind]({ connection, login, channel }, request) };
      }
    }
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
