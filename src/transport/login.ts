import { AmqpError, rethrowUnlessRefusal } from "../amqp/errors.ts";
import type { Caller } from "../broker/access/caller.ts";
import { INTERNAL_USER } from "../broker/access/internal-user.ts";
import type { Principal } from "../broker/access/principal.ts";
import type { Cause } from "../flow/holds.ts";
import { assert } from "../platform/assert.ts";
import { type Address, isLoopback, type Socket } from "../platform/network/network.ts";
import type { ConnectionContext } from "./context.ts";
import { credentialsOf, mechanismsFor } from "./sasl.ts";

const HELD_BY_ISSUER: Cause = { gate: "lease", account: "the issuer of its token, whose keys are being fetched" };

/** What logging in needs of a connection. */
export interface LoginClient {
  readonly context: ConnectionContext;
  readonly remote: Address;
  readonly tls: Pick<Socket, "certificate">;
  readonly isTrusted: boolean;
  readonly isClosing: boolean;
  /** Undefined until the connection is open. */
  readonly caller: Caller | undefined;
  readonly reader: { wake(): void };
  reviewAccess(): void;
}

/** Gets the outcome: at once for a password, later for a token, and never if the connection closes first. */
export interface LoginOutcome {
  accepted(user: Principal): void;
  /** The error's own text may go to the client. Its `cause` is for the log, where `Connection.close` puts it. */
  refused(error: AmqpError): void;
}

/** One connection's login and its renewals, in any protocol. */
export class ConnectionAuth {
  /** Set while a token is checked. A handler's `gate` returns it first, so that what follows waits for the outcome. */
  hold: Cause | undefined;
  readonly #client: LoginClient;

  constructor(client: LoginClient) {
    this.#client = client;
  }

  /** Checks a SASL response, and counts the attempt. Throws if the mechanism was not offered. */
  logIn(mechanism: string, response: Buffer, counts: { succeeded: number; failed: number }, to: LoginOutcome): void {
    const { context, tls, remote, isTrusted } = this.#client;
    if (isTrusted) {
      to.accepted(INTERNAL_USER);
      return;
    }
    const { broker, settings } = context;
    const { certificate } = tls;
    const offered = mechanismsFor(settings, certificate).find((name) => name === mechanism);
    if (!offered) throw new AmqpError("COMMAND_INVALID", `unknown authentication mechanism '${mechanism}'`);
    this.#attempt(
      () => broker.authenticator.logIn(credentialsOf(offered, response, settings, certificate), isLoopback(remote)),
      {
        accepted(user: Principal): void {
          counts.succeeded++;
          to.accepted(user);
        },
        refused(cause: AmqpError): void {
          counts.failed++;
          const text = `Login was refused using authentication mechanism ${mechanism}. For details see the broker logfile.`;
          to.refused(new AmqpError("ACCESS_REFUSED", text, { cause }));
        },
      },
    );
  }

  /** Gives an open connection the permissions and the expiry of a new token. A refusal changes nothing. */
  renew(secret: Buffer, to: LoginOutcome): void {
    const { caller } = this.#client;
    assert(caller !== undefined, "only an open connection renews its login");
    const refused = (cause: AmqpError): void =>
      to.refused(
        new AmqpError("NOT_ALLOWED", "New secret was refused. For details see the broker logfile.", { cause }),
      );
    this.#attempt(() => caller.broker.authenticator.renew(caller.user, secret), {
      refused,
      accepted: (user: Principal): void => {
        const refusal = caller.renew(user);
        if (refusal) {
          to.refused(refusal);
          return;
        }
        this.#client.reviewAccess();
        to.accepted(user);
      },
    });
  }

  #attempt(check: () => Principal | Promise<Principal>, to: LoginOutcome): void {
    let result: Principal | Promise<Principal>;
    try {
      result = check();
    } catch (error) {
      rethrowUnlessRefusal(error);
      to.refused(error);
      return;
    }
    if (result instanceof Promise) void this.#await(result, to);
    else to.accepted(result);
  }

  async #await(checked: Promise<Principal>, to: LoginOutcome): Promise<void> {
    this.hold = HELD_BY_ISSUER;
    const result = await checked.catch((error: unknown) => {
      rethrowUnlessRefusal(error);
      return error;
    });
    this.hold = undefined;
    this.#client.reader.wake();
    if (this.#client.isClosing) return;
    if (result instanceof AmqpError) to.refused(result);
    else to.accepted(result);
  }
}
