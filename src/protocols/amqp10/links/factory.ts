import type { AttachFrame } from "../../../amqp10/frames/performatives.ts";
import { MANAGEMENT_ADDRESS } from "../../../transport/client.ts";
import { ConsumingLink } from "./consuming.ts";
import type { LinkHost, SessionLink } from "./link.ts";
import { type ManagementPairs, RequestLink, ResponseLink } from "./management-pair.ts";
import { PublishingLink } from "./publishing.ts";
import { ReplyLink, VOLATILE_QUEUE } from "./reply.ts";

/** Makes the links of one session, each of the kind that its attach asks for. */
export class LinkFactory {
  readonly #session: LinkHost;
  readonly #pairs: ManagementPairs = new Map();

  constructor(session: LinkHost) {
    this.#session = session;
  }

  make(handle: number, attach: AttachFrame): SessionLink {
    const session = this.#session;
    const { terminus, isReceiver } = attach;
    if (terminus?.address === MANAGEMENT_ADDRESS) {
      return new (isReceiver ? ResponseLink : RequestLink)(session, handle, attach, this.#pairs);
    }
    if (!isReceiver) return new PublishingLink(session, handle, attach);
    const isForReplies = terminus?.isDynamic && terminus.capabilities.includes(VOLATILE_QUEUE);
    return new (isForReplies ? ReplyLink : ConsumingLink)(session, handle, attach);
  }
}
