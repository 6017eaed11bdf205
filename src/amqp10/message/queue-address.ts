// The `reply_to` of AMQP 0-9-1 is the name of a queue, and the `reply-to` of AMQP 1.0 is an address.
import { startsWith } from "../../primitives/bytes.ts";

const PREFIX = "/queues/";
const PREFIX_BYTES: Buffer = Buffer.from(PREFIX);

export function addressOfQueueName(name: Buffer): string {
  const escaped = (char: string): string => `%${char.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0")}`;
  return PREFIX + name.toString("latin1").replace(/[^\w.~-]/g, escaped);
}

/** An address of another form is returned as it is. */
export function queueNameOfAddress(address: Buffer): Buffer {
  if (!startsWith(address, 0, PREFIX_BYTES)) return address;
  const unescaped = (_: string, hex: string): string => String.fromCharCode(Number.parseInt(hex, 16));
  return Buffer.from(address.toString("latin1", PREFIX.length).replace(/%([\da-f]{2})/gi, unescaped), "latin1");
}
