import { AmqpError } from "../../../amqp/errors.ts";
import { SHORT_STRING_MAX_BYTES } from "../../../amqp/frames.ts";
import { WireWriter } from "../../../amqp/wire-writer.ts";
import { textProperty } from "../../../amqp10/message/sections.ts";
import type { Publication } from "../../../broker/publish/publication.ts";
import { type NodeAddress, parseVersion2 } from "../addresses.ts";

/** Gives the messages of one link their exchange and routing key. */
export class Target {
  /** Undefined for the anonymous terminus, where each message says in `to` where it goes. */
  readonly #node: NodeAddress | undefined;
  /** The property that completes the address, if one does. */
  readonly #property: "to" | "subject" | undefined;
  /** The value of that property in the latest message, and the address that came of it. */
  #latest: string | undefined;
  #address: Buffer | undefined;

  constructor(node: NodeAddress | undefined) {
    this.#node = node;
    if (!node) this.#property = "to";
    else if (node.kind === "exchange" && node.key === undefined) this.#property = "subject";
    this.#address = node && addressOf(node, "");
  }

  get isAnonymous(): boolean {
    return !this.#node;
  }

  get addressBytes(): number {
    return this.#address?.length ?? 0;
  }

  /** Throws if the message has no valid address. */
  address(message: Publication): void {
    if (this.#property) {
      const { bytes, start, end } = message.properties;
      const text = textProperty(bytes, start, end, this.#property);
      if (text !== this.#latest || !this.#address) this.#address = this.#addressFor(text);
      this.#latest = text;
    }
    const address = this.#address as Buffer;
    message.address.set(address, 0, address.length);
  }

  #addressFor(text: string | undefined): Buffer {
    if (this.#node) return addressOf(this.#node, text ?? "");
    const node = text === undefined ? undefined : parseVersion2(text);
    if (node) return addressOf(node, "");
    const problem = text === undefined ? "has no 'to'" : `has the malformed 'to' address '${text}'`;
    throw new AmqpError("PRECONDITION_FAILED", `a message on a link without a target address ${problem}`);
  }
}

function addressOf(node: NodeAddress, subject: string): Buffer {
  const [exchange, key] = node.kind === "queue" ? ["", node.name] : [node.name, node.key ?? subject];
  if (Buffer.byteLength(key) > SHORT_STRING_MAX_BYTES) {
    throw new AmqpError("PRECONDITION_FAILED", `a subject that routes may have ${SHORT_STRING_MAX_BYTES} bytes`);
  }
  const out = new WireWriter();
  out.shortString(exchange);
  out.shortString(key);
  return Buffer.from(out.finish());
}
