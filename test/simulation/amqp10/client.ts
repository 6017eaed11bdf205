import { RawConnection } from "../../support/amqp10-endpoints.ts";
import { frameParser } from "../../support/amqp10-frames.ts";
import { Client } from "../client.ts";
import { LinkPublisher } from "./publisher.ts";
import { ClientSession } from "./session.ts";
import { LinkTaker } from "./taker.ts";

/** What a fault may bring about. Any other condition blames the client, which keeps to the protocol. */
const BLAMELESS = /^amqp:(not-found|resource-deleted|connection:forced|link:detach-forced)$/;

/** A connection of AMQP 1.0. Its links share the first session, unless they begin their own. */
export class SessionClient extends Client {
  userCount = this.world.random.pick([1, 1, 2]);
  raw = new RawConnection(this);
  /** By channel. */
  sessions = new Map();
  take = frameParser((got) => this.closed || this.#takeFrame(got));
  #maxFrameSize = this.world.random.pick([512, 4096, 1024 * 1024]);

  async logIn() {
    this.name += " (1.0)";
    await this.unlessClosed(this.raw.open({ maxFrameSize: this.#maxFrameSize }));
    this.sharedSession = await this.begin();
  }

  async begin() {
    let channel = 0;
    while (this.sessions.has(channel)) channel++;
    const session = new ClientSession(this, channel);
    this.sessions.set(channel, session);
    await session.begin();
    return session;
  }

  async publisher(queue) {
    const publisher = new LinkPublisher(this, queue);
    await publisher.attach();
    return publisher;
  }

  taker(queue) {
    return new LinkTaker(this, queue);
  }

  demand(condition, property, what) {
    this.world.demand(condition, property, `${this.name} ${what}`);
  }

  #takeFrame(got) {
    const { kind, error, sizeBytes = 0 } = got;
    this.demand(sizeBytes <= this.#maxFrameSize, "max-frame-size", `gets a frame of ${sizeBytes} bytes`);
    if (error) {
      const replyText = `${error.condition}: ${error.description}`;
      this.demand(BLAMELESS.test(error.condition), "no blame for a sound client", `gets ${replyText}`);
      this.hangUp({ replyText, isNotFound: error.condition === "amqp:not-found" });
    } else if (this.sessions.size > 0 && kind !== "empty") this.sessions.get(got.channel).take(got);
    else this.raw.take(got);
  }
}
