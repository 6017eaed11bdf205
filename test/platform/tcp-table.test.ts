import { endianness } from "node:os";
import { expect, test } from "vitest";
import { unansweredIn } from "../../src/platform/network/tcp-table.ts";

function row(remote, { state = "01", retransmissions = "00000000", probes = 0 }) {
  const local = "0".repeat(remote.length);
  return `  7: ${local}:1628 ${remote}:C350 ${state} 00000008:00000000 01:00000033 ${retransmissions}   999 ${String(probes).padStart(8)} 4711 2 0000000000000000 160 4 1 1 7\n`;
}

test.runIf(endianness() === "LE")("finds the established sockets that have had no answer twice", () => {
  const table = [
    row("0100000A", {}),
    row("0200000A", { retransmissions: "00000001" }),
    row("0300000A", { retransmissions: "0000000A" }),
    row("0400000A", { probes: 2 }),
    row("0500000A", { state: "04", retransmissions: "00000005" }),
    row("0000000000000000FFFF00000600000A", { retransmissions: "00000002" }),
    row("000078FD000000000000000007000000", { retransmissions: "00000002" }),
  ];
  const hosts = ["10.0.0.3", "10.0.0.4", "::ffff:10.0.0.6", "fd78::7"];
  expect([...unansweredIn(table.join(""))]).toEqual(hosts.map((host) => `5672 ${host} 50000`));
});
