import { SHORT_STRING_MAX_BYTES } from "./frames.ts";

/** Soft errors close the channel on which they happened. */
const SOFT_CODES = {
  CONTENT_TOO_LARGE: 311,
  NO_ROUTE: 312,
  NO_CONSUMERS: 313,
  ACCESS_REFUSED: 403,
  NOT_FOUND: 404,
  RESOURCE_LOCKED: 405,
  PRECONDITION_FAILED: 406,
} as const;

/** Hard errors close the whole connection. */
const HARD_CODES = {
  CONNECTION_FORCED: 320,
  INVALID_PATH: 402,
  FRAME_ERROR: 501,
  SYNTAX_ERROR: 502,
  COMMAND_INVALID: 503,
  CHANNEL_ERROR: 504,
  UNEXPECTED_FRAME: 505,
  RESOURCE_ERROR: 506,
  NOT_ALLOWED: 530,
  NOT_IMPLEMENTED: 540,
  INTERNAL_ERROR: 541,
} as const;

const REPLY_CODES = { ...SOFT_CODES, ...HARD_CODES };

export type ReplySymbol = keyof typeof REPLY_CODES;

/** A refusal that a client is told of in `channel.close` or `connection.close`. `message` has the uncut text. */
export class AmqpError extends Error {
  override readonly name = "AmqpError";
  /** The message without the symbol, such as `NOT_FOUND`, in front. */
  readonly explanation: string;
  readonly replyCode: number;
  readonly replyText: string;
  readonly closesConnection: boolean;

  constructor(symbol: ReplySymbol, explanation: string, options?: ErrorOptions) {
    super(`${symbol} - ${explanation}`, options);
    this.explanation = explanation;
    this.replyCode = REPLY_CODES[symbol];
    this.replyText = fitShortString(this.message);
    this.closesConnection = symbol in HARD_CODES;
  }
}

/**
 * For a `catch`. An `AmqpError` is a refusal of something that a client sent, and is for the caller to handle. Any
 * other error is a bug in the broker, and is thrown on so that it ends the node.
 */
export function rethrowUnlessRefusal(error: unknown): asserts error is AmqpError {
  if (!(error instanceof AmqpError)) throw error;
}

export function refusal(reason: string): AmqpError {
  return new AmqpError("PRECONDITION_FAILED", reason);
}

function fitShortString(text: string): string {
  const bytes = Buffer.from(text);
  if (bytes.length <= SHORT_STRING_MAX_BYTES) return bytes.toString();
  const ellipsis = "...";
  let end = SHORT_STRING_MAX_BYTES - ellipsis.length;
  while (continuesCharacter(bytes.readUInt8(end))) end--;
  return bytes.toString("utf8", 0, end) + ellipsis;
}

function continuesCharacter(utf8Byte: number): boolean {
  return (utf8Byte & 0b1100_0000) === 0b1000_0000;
}

/** This is only for the log: a client must not learn, for one, whether its user or its password was wrong. */
export function causeOf({ cause }: AmqpError): string | undefined {
  return cause instanceof Error ? cause.message : undefined;
}
