import { rethrowUnlessRefusal } from "../amqp/errors.ts";
import type { Link } from "./link.ts";
import { NO_BLOBS } from "./packet.ts";

/** Names something that one node can ask of another. What goes in and what comes out must survive JSON. */
export interface Procedure<Input, Output> {
  readonly name: string;
  /** Never set: it only ties the types to the name. */
  readonly signature?: (input: Input) => Output;
}

export type CallHandler<Input, Output> = (
  input: Input,
  from: string,
  blobs: readonly Buffer[],
) => Output | Promise<Output>;

/** The other node refused a call, or did not get it. */
export class CallFailed extends Error {}

/** There was no link to the node, or it ended before the answer came. The call may have had its effect. */
export class Unreachable extends CallFailed {}

/** For the `catch` of a call that may fail. A fault in this node's own handler is not caught. */
export function ifFailed<const T>(fallback: T): (error: unknown) => T {
  return (error) => {
    if (error instanceof CallFailed) return fallback;
    throw error;
  };
}

export type CallPacket =
  | { readonly kind: "call"; readonly id: number; readonly name: string; readonly input: unknown }
  | { readonly kind: "return"; readonly id: number; readonly output?: unknown; readonly error?: string };

interface PendingCall {
  readonly member: string;
  readonly resolve: (output: never) => void;
  readonly reject: (error: Error) => void;
}

/** Remote procedure calls between nodes, for everything that is not on the path of a message. */
export class Calls {
  readonly #self: string;
  readonly #linkOf: (member: string) => Link | undefined;
  readonly #handlers = new Map<string, CallHandler<never, unknown>>();
  readonly #pending = new Map<number, PendingCall>();
  #lastId = 0;

  constructor(self: string, linkOf: (member: string) => Link | undefined) {
    this.#self = self;
    this.#linkOf = linkOf;
  }

  serve<Input, Output>({ name }: Procedure<Input, Output>, handler: CallHandler<Input, Output>): void {
    this.#handlers.set(name, handler);
  }

  /** A node may call itself. */
  call<Input, Output>(
    member: string,
    { name }: Procedure<Input, Output>,
    input: Input,
    blobs: readonly Buffer[] = NO_BLOBS,
  ): Promise<Output> {
    if (member === this.#self) return this.#run(name, input, member, blobs) as Promise<Output>;
    const link = this.#linkOf(member);
    if (!link) return Promise.reject(new Unreachable("there is no link to that node"));
    const id = ++this.#lastId;
    link.send({ kind: "call", id, name, input } satisfies CallPacket, blobs);
    return new Promise((resolve, reject) => this.#pending.set(id, { member, resolve, reject }));
  }

  received(member: string, link: Link, packet: CallPacket, blobs: readonly Buffer[]): void {
    const { id } = packet;
    if (packet.kind === "call") {
      this.#run(packet.name, packet.input, member, blobs).then(
        (output) => link.send({ kind: "return", id, output } satisfies CallPacket),
        (error: unknown) => {
          if (!(error instanceof CallFailed)) rethrowUnlessRefusal(error);
          link.send({ kind: "return", id, error: error.message } satisfies CallPacket);
        },
      );
      return;
    }
    const pending = this.#pending.get(id);
    this.#pending.delete(id);
    if (packet.error === undefined) pending?.resolve(packet.output as never);
    else pending?.reject(new CallFailed(packet.error));
  }

  unlinked(member: string): void {
    for (const [id, pending] of this.#pending) {
      if (pending.member !== member) continue;
      this.#pending.delete(id);
      pending.reject(new Unreachable("the link to that node has ended"));
    }
  }

  async #run(name: string, input: unknown, from: string, blobs: readonly Buffer[]): Promise<unknown> {
    const handler = this.#handlers.get(name);
    if (!handler) throw new CallFailed(`that node does not know '${name}'`);
    return handler(input as never, from, blobs);
  }
}
