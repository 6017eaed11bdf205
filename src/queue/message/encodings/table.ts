import { AMQP_10_ENCODING } from "./amqp10.ts";
import { AMQP_091_ENCODING } from "./amqp091.ts";
import type { MessageEncoding } from "./encoding.ts";

/** By code. */
export const ENCODINGS: readonly MessageEncoding[] = [AMQP_091_ENCODING, AMQP_10_ENCODING];
