// A frame is its type (1 byte), channel (2) and payload size (4), then the payload, then FRAME_END.

/** What a client sends first, and what it is answered with if it sends anything else. */
export const PROTOCOL_HEADER: Buffer = Buffer.from("AMQP\x00\x00\x09\x01", "latin1");
/** Older Python clients announce 0-9, and then speak 0-9-1. */
export const PROTOCOL_HEADER_0_9: Buffer = Buffer.from("AMQP\x01\x01\x00\x09", "latin1");

export const FRAME_METHOD = 1;
export const FRAME_CONTENT_HEADER = 2;
export const FRAME_BODY = 3;
export const FRAME_HEARTBEAT = 8;

export const FRAME_END = 0xce;

export const FRAME_HEADER_BYTES = 7;
export const FRAME_OVERHEAD_BYTES = FRAME_HEADER_BYTES + 1;

/** The least `frame_max` that the specification lets peers agree on. */
export const FRAME_MIN_BYTES = 4096;

/** A content header's class (2 bytes), weight (2) and body size (8), which its properties follow. */
export const CONTENT_HEADER_PREFIX_BYTES = 12;

export const SHORT_STRING_MAX_BYTES = 255;

export const HEARTBEAT_FRAME: Buffer = Buffer.of(FRAME_HEARTBEAT, 0, 0, 0, 0, 0, 0, FRAME_END);
