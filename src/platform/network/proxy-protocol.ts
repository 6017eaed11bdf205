// The header with which a proxy names its client, in versions 1 and 2 of HAProxy's PROXY protocol.
import net from "node:net";
import { type Address, type Endpoints, endpointsOf, formatIpAddress, isLoopback, type ProxyWatch } from "./network.ts";

const V1_SIGNATURE: Buffer = Buffer.from("PROXY ");
const V1_MAX_BYTES = 107;
const V1_ADDRESSES = /^PROXY TCP(?<version>[46]) ([\da-fA-F.:]+) ([\da-fA-F.:]+) (\d{1,5}) (\d{1,5})$/;
const V1_NO_ADDRESSES = /^PROXY UNKNOWN( |$)/;

const V2_SIGNATURE: Buffer = Buffer.from("\r\n\r\n\0\r\nQUIT\n");
/** The signature, the version with the command, the family with the transport, and the length of the rest. */
const V2_FIXED_BYTES = 16;
const V2_MAX_BYTES = 4096;
const V2_LOCAL = 0x20;
const V2_PROXY = 0x21;
/** The size of an IP address, for each family and transport that a client can have come by. 0 if it has none. */
const V2_HOST_BYTES: ReadonlyMap<number, number> = new Map([
  [0x00, 0], // unspecified
  [0x11, 4], // TCP over IPv4
  [0x21, 16], // TCP over IPv6
  [0x31, 0], // a Unix socket
]);

export interface ProxyHeader {
  readonly sizeBytes: number;
  /** Absent if the proxy speaks for itself, as in a health check, or cannot say who its client is. */
  readonly endpoints?: Endpoints;
}

/**
 * Reads the header from a socket that has not been read from, and calls `proceed` with the client's endpoints. What came
 * after the header is then in the socket's buffer. A socket with a bad header is closed.
 */
export function readProxyHeader(tcp: net.Socket, watch: ProxyWatch, proceed: (endpoints: Endpoints) => void): void {
  const real = endpointsOf(tcp);
  let bytes = Buffer.alloc(0);
  const finished = watch(real.remote, () => tcp.destroy());
  const closed = (): void => finished();
  const readOn = (): void => {
    bytes = Buffer.concat([bytes, tcp.read() ?? Buffer.alloc(0)]);
    const header = parseProxyHeader(bytes);
    if (header === undefined || tcp.destroyed) return;
    tcp.off("readable", readOn).off("close", closed).off("end", hangUp);
    if (typeof header === "string") {
      finished(header);
      tcp.destroy();
      return;
    }
    finished();
    if (bytes.length > header.sizeBytes) tcp.unshift(bytes.subarray(header.sizeBytes));
    proceed(header.endpoints ? seenFromHere(header.endpoints, real.remote) : real);
  };
  const hangUp = (): void => void tcp.destroy();
  // An error destroys the socket.
  tcp.on("error", ignore).on("close", closed).on("end", hangUp).on("readable", readOn);
}

function ignore(): void {}

/** A client on the loopback of another host is not local to this one, and has the address of that host. */
function seenFromHere({ local, remote }: Endpoints, proxy: Address): Endpoints {
  return { local, remote: isLoopback(remote) && !isLoopback(proxy) ? { ...remote, host: proxy.host } : remote };
}

/** Returns the header at the start of `bytes`, or what is wrong with it, or nothing while it is incomplete. */
export function parseProxyHeader(bytes: Buffer): ProxyHeader | string | undefined {
  const mayBeginWith = (signature: Buffer): boolean =>
    bytes.subarray(0, signature.length).equals(signature.subarray(0, bytes.length));
  if (mayBeginWith(V1_SIGNATURE)) return parseVersion1(bytes);
  if (mayBeginWith(V2_SIGNATURE)) return parseVersion2(bytes);
  return "it sent no PROXY header, which proxy_protocol = true demands of every connection";
}

function parseVersion1(bytes: Buffer): ProxyHeader | string | undefined {
  const end = bytes.subarray(0, V1_MAX_BYTES).indexOf("\r\n");
  if (end < 0) return bytes.length < V1_MAX_BYTES ? undefined : `its PROXY line is over ${V1_MAX_BYTES} bytes long`;
  const [line, sizeBytes] = [bytes.toString("latin1", 0, end), end + 2];
  if (V1_NO_ADDRESSES.test(line)) return { sizeBytes };
  const [, version, source = "", destination = "", ...ports] = V1_ADDRESSES.exec(line) ?? [];
  const [sourcePort = 0, destinationPort = 0] = ports.map(Number);
  const areHosts = [source, destination].every((host) => net.isIP(host) === Number(version));
  if (!areHosts || Math.max(sourcePort, destinationPort) > 0xffff) return "its PROXY line is malformed";
  return {
    sizeBytes,
    endpoints: { remote: addressOf(source, sourcePort), local: addressOf(destination, destinationPort) },
  };
}

/** Skips the extensions that follow the addresses. */
function parseVersion2(bytes: Buffer): ProxyHeader | string | undefined {
  if (bytes.length < V2_FIXED_BYTES) return undefined;
  const [command, family] = [bytes.readUint8(12), bytes.readUint8(13)];
  const sizeBytes = V2_FIXED_BYTES + bytes.readUint16BE(14);
  if (command !== V2_LOCAL && command !== V2_PROXY) return "its PROXY header has an unknown version or command";
  if (sizeBytes > V2_MAX_BYTES) return `its PROXY header is over ${V2_MAX_BYTES} bytes long`;
  const hostBytes = command === V2_LOCAL ? 0 : V2_HOST_BYTES.get(family);
  if (hostBytes === undefined) return "its PROXY header is not that of a stream";
  if (bytes.length < sizeBytes) return undefined;
  if (hostBytes === 0) return { sizeBytes };
  const portsAt = V2_FIXED_BYTES + 2 * hostBytes;
  if (sizeBytes < portsAt + 4) return "its PROXY header is too short for its addresses";
  const addressAt = (index: number): Address => {
    const host = bytes.subarray(V2_FIXED_BYTES + index * hostBytes).subarray(0, hostBytes);
    return { host: formatIpAddress(host), port: bytes.readUint16BE(portsAt + 2 * index) };
  };
  return { sizeBytes, endpoints: { remote: addressAt(0), local: addressAt(1) } };
}

/** Spells an IPv6 address as the system does. */
function addressOf(host: string, port: number): Address {
  return { host: net.isIPv6(host) ? new net.SocketAddress({ address: host, family: "ipv6" }).address : host, port };
}
