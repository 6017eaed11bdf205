/** A client first asks for the SASL layer, and after its login for AMQP itself. */
export const SASL_HEADER: Buffer = Buffer.from("AMQP\x03\x01\x00\x00", "latin1");
export const AMQP_HEADER: Buffer = Buffer.from("AMQP\x00\x01\x00\x00", "latin1");

/** The size (4), the offset of the body in words (1), the type (1) and the channel (2). */
export const FRAME_HEAD_BYTES = 8;
export const WORD_BYTES = 4;
export const AMQP_FRAME = 0;
export const SASL_FRAME = 1;
/** Every peer must take frames of this size. */
export const MIN_MAX_FRAME_BYTES = 512;

/** A frame without a body, which only shows that its sender is alive. */
export const EMPTY_FRAME: Buffer = Buffer.of(0, 0, 0, FRAME_HEAD_BYTES, 2, AMQP_FRAME, 0, 0);

export const MAX_UINT: number = 2 ** 32 - 1;

/** By their numbers on the wire. */
export const SETTLE_MODES = ["unsettled", "settled", "mixed"] as const;
export type SettleMode = (typeof SETTLE_MODES)[number];
