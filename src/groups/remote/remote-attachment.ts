import { Coalescer } from "../../primitives/coalescer.ts";
import { GrowingBuffer } from "../../primitives/growing-buffer.ts";
import { IdRanges } from "../../primitives/ids/id-ranges.ts";
import type { Attachment } from "../../queue/leader/attachment.ts";
import type { Consumer, ConsumerTerms } from "../../queue/leader/consumers/consumer.ts";
import type { MessageView } from "../../queue/message/layout.ts";
import type { Sender } from "../../queue/state/senders.ts";
import { type Allowance, type FromLeader, type Got, NO_ALLOWANCE, type ToLeader } from "./protocol.ts";

const FULL_PACKET_BYTES = 64 * 1024;

/** The link to the attached node, as one queue's leader uses it. */
export interface NodeLink {
  send(said: FromLeader, blobs?: readonly Buffer[]): void;
  /** Whether deliveries may go now. If not, `wake` is called when they may. */
  admits(wake: () => void): boolean;
}

/** The leader's end of another node's attachment: turns its packets into calls, and what comes of them into packets. */
export class RemoteAttachment {
  readonly #attachment: Attachment;
  readonly #sender: Sender;
  readonly #link: NodeLink;
  readonly #consumers = new Map<number, RemoteConsumer>();
  readonly #filling = new Set<RemoteConsumer>();
  readonly #flushSoon: Coalescer = Coalescer.untilTurnEnds(() => this.#flush());
  #hasEnded = false;

  constructor(attachment: Attachment, sender: Sender, link: NodeLink) {
    this.#attachment = attachment;
    this.#sender = sender;
    this.#link = link;
  }

  receive(said: ToLeader, blobs: readonly Buffer[]): void {
    const attachment = this.#attachment;
    const answer = (value?: unknown, message?: Buffer): void => {
      if ("request" in said) this.#say({ kind: "answer", request: said.request, value }, message && [message]);
    };
    switch (said.kind) {
      case "enqueue":
        this.#enqueue(said, blobs[0] as Buffer);
        break;
      case "resume":
        attachment.resume();
        break;
      case "consume":
        attachment.consume(this.#addConsumer(said.request, said.terms), (accepted) => {
          if (!accepted) this.#consumers.delete(said.request);
          answer(accepted);
        });
        break;
      case "allow":
        this.#consumers.get(said.consumer)?.allow(said.allowance);
        break;
      case "cancel":
        this.#cancel(said.consumer, answer);
        break;
      case "get":
        attachment.get({
          maxBytes: said.maxBytes,
          empty: answer,
          tooLarge: answer,
          deliver: (id, { bytes, start, end }, redelivered, leftCount) =>
            answer({ id, redelivered, leftCount } satisfies Got, bytes.subarray(start, end)),
        });
        break;
      case "resolve":
        attachment.settle(said.disposition, new IdRanges(said.ids), answer, said.modification);
        break;
      case "give-back":
        attachment.giveBack(new IdRanges(said.ids));
        break;
      case "ask":
        attachment.ask(said.question, answer);
        break;
    }
  }

  end(): void {
    this.#flush();
    this.#hasEnded = true;
    this.#attachment.suspend();
  }

  #enqueue(said: ToLeader & { kind: "enqueue" }, bytes: Buffer): void {
    const { sequence, answeredBelow, shape, level, transient, isDeadLetter, isMoved } = said;
    this.#attachment.enqueue({
      stamp: { ...this.#sender, sequence, answeredBelow },
      bytes,
      shape,
      level,
      transient: new IdRanges(transient),
      isDeadLetter,
      isMoved,
      settling: said.settling && new IdRanges(said.settling),
      handled: () => this.#say({ kind: "handled", sequence }),
      answered: (rejected) => this.#say({ kind: "enqueued", sequence, rejected: rejected.toJSON() }),
    });
  }

  #addConsumer(number: number, terms: ConsumerTerms): RemoteConsumer {
    const consumer: RemoteConsumer = new RemoteConsumer(number, terms, this.#link, {
      wake: () => this.#attachment.wake(consumer),
      filling: () => {
        this.#filling.add(consumer);
        this.#flushSoon.request();
      },
    });
    this.#consumers.set(number, consumer);
    return consumer;
  }

  #cancel(number: number, answer: () => void): void {
    const consumer = this.#consumers.get(number);
    this.#consumers.delete(number);
    if (consumer) this.#attachment.cancel(consumer, answer);
    else answer();
  }

  /** Sends the deliveries that are still gathering first, so that no answer overtakes them. */
  #say(said: FromLeader, blobs?: readonly Buffer[]): void {
    this.#flush();
    if (!this.#hasEnded) this.#link.send(said, blobs);
  }

  #flush(): void {
    for (const consumer of this.#filling) consumer.flush();
    this.#filling.clear();
  }
}

interface RemoteConsumerEvents {
  readonly wake: () => void;
  /** It has begun a packet. */
  filling(): void;
}

/** Stands for a consumer on another node, and has the room that that node has allowed it. */
class RemoteConsumer implements Consumer {
  readonly terms: ConsumerTerms;
  readonly #number: number;
  readonly #link: NodeLink;
  readonly #events: RemoteConsumerEvents;
  readonly #sent = { count: 0, bytes: 0 };
  #allowance: Allowance = NO_ALLOWANCE;
  #packet: { readonly ids: IdRanges; readonly out: GrowingBuffer; readonly redelivered: boolean } | undefined;
  #lastPacketBytes = 0;

  constructor(number: number, terms: ConsumerTerms, link: NodeLink, events: RemoteConsumerEvents) {
    this.terms = terms;
    this.#number = number;
    this.#link = link;
    this.#events = events;
  }

  allow(allowance: Allowance): void {
    this.#allowance = allowance;
    this.#events.wake();
  }

  room(messageBytes: number): number {
    const { count, bytes, maxBodyBytes } = this.#allowance;
    if (messageBytes > maxBodyBytes && messageBytes > bytes - this.#sent.bytes) return 0;
    const room = Math.min(count - this.#sent.count, Math.ceil((bytes - this.#sent.bytes) / messageBytes));
    return room > 0 && this.#link.admits(this.#events.wake) ? room : 0;
  }

  deliver(id: number, { bytes, start, end }: MessageView, redelivered: boolean): void {
    const isLarge = end - start >= FULL_PACKET_BYTES;
    this.#sent.count++;
    this.#sent.bytes += end - start;
    if (isLarge || this.#packet?.redelivered !== redelivered) this.flush();
    if (isLarge) {
      this.#send(new IdRanges([id, id + 1]), bytes.subarray(start, end), redelivered);
      return;
    }
    if (!this.#packet) {
      const out = new GrowingBuffer(Buffer.allocUnsafe(Math.max(this.#lastPacketBytes, end - start)));
      this.#packet = { ids: new IdRanges(), out, redelivered };
      this.#events.filling();
    }
    const { ids, out } = this.#packet;
    const at = out.extend(end - start);
    bytes.copy(out.bytes, at, start, end);
    ids.add(id);
    if (out.length >= FULL_PACKET_BYTES) this.flush();
  }

  flush(): void {
    if (!this.#packet) return;
    const { ids, out, redelivered } = this.#packet;
    this.#packet = undefined;
    this.#lastPacketBytes = Math.min(out.length, 2 * FULL_PACKET_BYTES);
    this.#send(ids, out.filled, redelivered);
  }

  #send(ids: IdRanges, messages: Buffer, redelivered: boolean): void {
    const { activeSinceMs } = this.terms;
    const consumer = this.#number;
    this.#link.send({ kind: "deliver", consumer, ids: ids.toJSON(), redelivered, activeSinceMs }, [messages]);
  }
}
