import type { Link } from "../../peers/link.ts";
import { Fifo } from "../../primitives/fifo.ts";
import type { Append, Message } from "../../raft/message.ts";
import type { HostContext } from "../host/context.ts";
import { cachedBlobs, readBlobs } from "../host/entry-bodies.ts";
import type { Group } from "../host/group.ts";
import { decodeEntry, encodeEntry, type GroupEntry, type Payload } from "../host/group-records.ts";

interface WaitingAppend {
  readonly group: Group;
  readonly append: Append<Payload>;
}

/**
 * Sends the Raft messages of all groups over one link. An append's bodies are copied only when the link has room, so a
 * slow follower costs no memory. The other messages are small, and overtake the appends that wait.
 */
export class RaftLink {
  readonly #link: Link;
  readonly #context: HostContext;
  readonly #appends = new Fifo<WaitingAppend>();
  #isReading = false;

  constructor(link: Link, context: HostContext) {
    this.#link = link;
    this.#context = context;
  }

  send(group: Group, message: Message<Payload>): void {
    if (message.kind === "append") {
      this.#appends.push({ group, append: message });
      this.pump();
    } else {
      this.#link.send({ kind: "raft", group: group.id, message });
    }
  }

  pump(): void {
    while (!this.#isReading && this.#link.hasRoom) {
      const waiting = this.#appends.shift();
      if (!waiting) return;
      if (!waiting.group.leadsIn(waiting.append.term)) continue;
      const { group, append } = waiting;
      const cached = cachedBlobs(group, append.entries);
      if (cached) {
        this.#write(waiting, cached);
        continue;
      }
      this.#isReading = true;
      readBlobs(this.#context.log, group, append.entries)
        .then((found) => {
          this.#isReading = false;
          if (group.leadsIn(append.term)) this.#write(waiting, found);
          this.pump();
        })
        .catch(this.#context.failed);
    }
  }

  #write({ group, append }: WaitingAppend, bodies: readonly Buffer[]): void {
    const blobs: Buffer[] = [];
    for (const [i, entry] of append.entries.entries()) blobs.push(encodeEntry(entry), bodies[i] as Buffer);
    this.#link.send({ kind: "raft", group: group.id, message: { ...append, entries: [] } }, blobs);
  }
}

/** Puts the entries, which travel as blobs, back into an append. */
export function withEntries(message: Message<never>, blobs: readonly Buffer[]): Message<Payload> {
  if (message.kind !== "append") return message;
  const entries: GroupEntry[] = [];
  for (let i = 0; i < blobs.length; i += 2) {
    const bytes = blobs[i + 1] as Buffer;
    entries.push(decodeEntry(blobs[i] as Buffer, bytes.length > 0 ? bytes : undefined, undefined));
  }
  return { ...message, entries };
}
