// Requests and responses of HTTP as messages of AMQP 1.0.
import { AmqpError } from "../../../amqp/errors.ts";
import { DecodeError } from "../../../amqp10/types/decode-error.ts";
import { ValueDecoder } from "../../../amqp10/types/decoder.ts";
import { DESCRIPTORS } from "../../../amqp10/types/descriptors.ts";
import { ValueEncoder } from "../../../amqp10/types/encoder.ts";
import { type AmqpValue, mapValue, NULL_VALUE, stringValue } from "../../../amqp10/types/value.ts";

/** With the default `frame_max`, a declare in AMQP 0-9-1 has the same bound. */
export const REQUEST_MAX_BYTES = 128 * 1024;

const RESPONSE_MARK = mapValue("string", { "http:response": stringValue("1.1") });

export interface ManagementRequest {
  /** The `message-id`, as it was encoded. */
  id?: Buffer;
  /** The `to`: a path, and perhaps a query. */
  target?: string | undefined;
  /** The `subject`. */
  method?: string | undefined;
  replyTo?: string | undefined;
  /** The amqp-value. It is not read in a request that is too large. */
  body: AmqpValue;
}

export interface ManagementResponse {
  readonly status: number;
  readonly body: AmqpValue;
}

export const NO_CONTENT: ManagementResponse = { status: 204, body: NULL_VALUE };

export function decodeRequest(bytes: Buffer): ManagementRequest {
  const request: ManagementRequest = { body: NULL_VALUE };
  const decoder = new ValueDecoder(bytes);
  try {
    while (!decoder.isAtEnd) {
      const section = decoder.descriptor();
      if (section === DESCRIPTORS.properties) readProperties(decoder, request);
      else if (section === DESCRIPTORS.amqpValue && bytes.length <= REQUEST_MAX_BYTES) request.body = decoder.value();
      else decoder.check();
    }
  } catch (error) {
    if (!(error instanceof DecodeError)) throw error;
    throw new AmqpError("SYNTAX_ERROR", `cannot decode the management request: ${error.explanation}`);
  }
  return request;
}

function readProperties(decoder: ValueDecoder, request: ManagementRequest): void {
  const text = (): string | undefined => (decoder.absent() ? undefined : decoder.string());
  const outerEnd = decoder.enterList();
  if (!decoder.absent()) {
    const start = decoder.at;
    decoder.check();
    request.id = decoder.bytes.subarray(start, decoder.at);
  }
  // The user-id.
  decoder.skip();
  request.target = text();
  request.method = text();
  request.replyTo = text();
  decoder.leave(outerEnd);
}

export function encodeResponse({ id }: ManagementRequest, { status, body }: ManagementResponse): Buffer {
  const encoder = new ValueEncoder().descriptor(DESCRIPTORS.properties);
  const mark = encoder.beginList();
  // The subject is the fourth of the properties, and the correlation-id the sixth.
  encoder.null().null().null().string(String(status)).null();
  (id ? encoder.raw(id) : encoder.null()).endList(mark, 6);
  encoder.descriptor(DESCRIPTORS.applicationProperties).value(RESPONSE_MARK);
  return encoder.descriptor(DESCRIPTORS.amqpValue).value(body).finish();
}
