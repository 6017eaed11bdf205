// In AMQP 1.0 a gate withholds a link's credit, and the node goes on reading the connection. An operator still wants to
// see that the connection is held, so here it counts as held when one of its sessions is.
import { type Holds, isAlarm } from "../flow/holds.ts";
import {
  AMQP10_PROTOCOL,
  type ClientChannel,
  type ClientConnection,
  type ClientLink,
  type ConnectionState,
} from "../transport/client.ts";

export function hasSessions({ login }: ClientConnection): boolean {
  return login?.protocol === AMQP10_PROTOCOL;
}

/** The connection's own if it is held, and otherwise those of the session that has been held longest. */
export function holdsOf(connection: ClientConnection): Holds {
  let longest = connection.holds;
  if (longest.recent || !hasSessions(connection)) return longest;
  for (const { holds } of connection.channels) {
    if (holds.recent && (!longest.recent || holds.recentMs > longest.recentMs)) longest = holds;
  }
  return longest;
}

export function stateOf(connection: ClientConnection): ConnectionState {
  const { state } = connection;
  if (!hasSessions(connection)) return state;
  if (state === "running") return holdsOf(connection).recent ? "flow" : state;
  const isBlocked = state === "blocking" && connection.channels.some(({ holds }) => isAlarm(holds.current));
  return isBlocked ? "blocked" : state;
}

/** An alarm closes the session's window, and so also holds a sender that has credit left. A receiver has no holds. */
export function holdsOfLink(session: ClientChannel, { holds, direction }: ClientLink): Holds | undefined {
  return direction === "incoming" && isAlarm(session.holds.current) ? session.holds : holds;
}
