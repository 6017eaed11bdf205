import type { Groups } from "../../groups/groups.ts";
import { ifFailed, type Procedure } from "../../peers/calls.ts";
import { MessageView } from "../../queue/message/layout.ts";
import type { Counters } from "../counters.ts";

/** The name of a pseudo-queue. A channel that consumes from it gets the replies to its own requests. */
export const REPLY_TO = "amq.rabbitmq.reply-to";
export const REPLY_PREFIX = `${REPLY_TO}.`;

/** Returns whether it took the reply. */
export type ReplyTaker = (reply: MessageView) => boolean;

/** Returns whether the requester is there. The blob, if there is one, is a reply for it. */
const REACH: Procedure<{ vhost: string; name: string }, boolean> = { name: "reach-requester" };

/** Direct reply-to. A requester's name tells its node, and a reply goes straight there, at most once and unstored. */
export class Replies {
  readonly #groups: Groups;
  readonly #counters: Counters;
  readonly #requesters = new Map<string, { readonly vhost: string; readonly take: ReplyTaker }>();

  constructor(groups: Groups, counters: Counters) {
    this.#groups = groups;
    this.#counters = counters;
    groups.calls.serve(REACH, ({ vhost, name }, _, [bytes]) => {
      const requester = this.#requesters.get(name);
      return requester?.vhost === vhost && (!bytes || requester.take(new MessageView().moveTo(bytes, 0)));
    });
  }

  /** Returns the name that replies are to be sent to. */
  open(vhost: string, secret: string, take: ReplyTaker): string {
    const name = `${REPLY_PREFIX}${this.#groups.identity.member}.${secret}`;
    this.#requesters.set(name, { vhost, take });
    return name;
  }

  close(name: string): void {
    this.#requesters.delete(name);
  }

  exists(vhost: string, name: string): Promise<boolean> {
    return this.#reach(vhost, name, []);
  }

  async send(vhost: string, name: string, reply: MessageView): Promise<void> {
    if (!(await this.#reach(vhost, name, [reply.bytes]))) this.#counters.dropped.reply_not_taken++;
  }

  #reach(vhost: string, name: string, blobs: Buffer[]): Promise<boolean> {
    const [member = ""] = name.slice(REPLY_PREFIX.length).split(".");
    return this.#groups.calls.call(member, REACH, { vhost, name }, blobs).catch(ifFailed(false));
  }
}
