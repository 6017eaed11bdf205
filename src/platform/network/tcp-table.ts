// Node cannot set TCP_USER_TIMEOUT, and keepalive stands still while anything is unacknowledged. So a peer that has
// vanished is found in Linux's table of sockets, which counts the retransmissions and probes that got no answer.
import { readFile } from "node:fs/promises";
import type { Socket } from "node:net";
import { endianness } from "node:os";
import { formatIpAddress } from "./network.ts";

/** A single retransmission or probe without a reply may be ordinary packet loss. */
const MIN_UNANSWERED = 2;
/** One reading of the table serves all sockets for this long, since the table is long on a busy node. */
const FRESH_MS = 2000;
/** Local port, remote address and port, state "established", retransmissions and probes, of which one is not 0. */
const ROW = /:(\w{4}) (\w+):(\w{4}) 01 \S+ \S+ (?!0{8} +\d+ +0 )(\w{8}) +\d+ +(\d+) /g;

const readings = new Map<string, { readonly atMs: number; readonly ends: Promise<Set<string>> }>();

/** Whether the peer's host has stopped answering at the level of TCP. Other systems give up soon enough by themselves. */
export async function isUnanswered({ localPort, remoteAddress = "", remotePort }: Socket): Promise<boolean> {
  if (process.platform !== "linux") return false;
  const path = remoteAddress.includes(":") ? "/proc/net/tcp6" : "/proc/net/tcp";
  let reading = readings.get(path);
  if (!reading || performance.now() - reading.atMs > FRESH_MS) {
    // Without the table, as when no file can be opened, TCP's own timeout remains.
    reading = { atMs: performance.now(), ends: readFile(path, "latin1").then(unansweredIn, () => new Set()) };
    readings.set(path, reading);
  }
  const [host] = remoteAddress.split("%");
  return (await reading.ends).has(`${localPort} ${host} ${remotePort}`);
}

/** Returns "LOCAL_PORT REMOTE_HOST REMOTE_PORT" for each socket of the table whose peer does not answer. */
export function unansweredIn(table: string): Set<string> {
  const ends = new Set<string>();
  const hex = (text = ""): number => Number.parseInt(text, 16);
  for (const [, localPort, host = "", port, retransmissions, probes] of table.matchAll(ROW)) {
    if (Math.max(hex(retransmissions), Number(probes)) < MIN_UNANSWERED) continue;
    ends.add(`${hex(localPort)} ${hostOf(host)} ${hex(port)}`);
  }
  return ends;
}

/** The table has an address as words of 32 bits in the machine's byte order. */
function hostOf(words: string): string {
  const bytes = Buffer.from(words, "hex");
  if (endianness() === "LE") bytes.swap32();
  return formatIpAddress(bytes);
}
