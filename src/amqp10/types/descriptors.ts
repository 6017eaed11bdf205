/** The standard descriptors: each has a code, and a symbol that a peer may send in its place. */
const STANDARD = {
  open: [0x10, "amqp:open:list"],
  begin: [0x11, "amqp:begin:list"],
  attach: [0x12, "amqp:attach:list"],
  flow: [0x13, "amqp:flow:list"],
  transfer: [0x14, "amqp:transfer:list"],
  disposition: [0x15, "amqp:disposition:list"],
  detach: [0x16, "amqp:detach:list"],
  end: [0x17, "amqp:end:list"],
  close: [0x18, "amqp:close:list"],
  error: [0x1d, "amqp:error:list"],
  received: [0x23, "amqp:received:list"],
  accepted: [0x24, "amqp:accepted:list"],
  rejected: [0x25, "amqp:rejected:list"],
  released: [0x26, "amqp:released:list"],
  modified: [0x27, "amqp:modified:list"],
  source: [0x28, "amqp:source:list"],
  target: [0x29, "amqp:target:list"],
  deleteOnClose: [0x2b, "amqp:delete-on-close:list"],
  deleteOnNoLinks: [0x2c, "amqp:delete-on-no-links:list"],
  deleteOnNoMessages: [0x2d, "amqp:delete-on-no-messages:list"],
  deleteOnNoLinksOrMessages: [0x2e, "amqp:delete-on-no-links-or-messages:list"],
  coordinator: [0x30, "amqp:coordinator:list"],
  declare: [0x31, "amqp:declare:list"],
  discharge: [0x32, "amqp:discharge:list"],
  declared: [0x33, "amqp:declared:list"],
  transactionalState: [0x34, "amqp:transactional-state:list"],
  saslMechanisms: [0x40, "amqp:sasl-mechanisms:list"],
  saslInit: [0x41, "amqp:sasl-init:list"],
  saslChallenge: [0x42, "amqp:sasl-challenge:list"],
  saslResponse: [0x43, "amqp:sasl-response:list"],
  saslOutcome: [0x44, "amqp:sasl-outcome:list"],
  header: [0x70, "amqp:header:list"],
  deliveryAnnotations: [0x71, "amqp:delivery-annotations:map"],
  messageAnnotations: [0x72, "amqp:message-annotations:map"],
  properties: [0x73, "amqp:properties:list"],
  applicationProperties: [0x74, "amqp:application-properties:map"],
  data: [0x75, "amqp:data:binary"],
  amqpSequence: [0x76, "amqp:amqp-sequence:list"],
  amqpValue: [0x77, "amqp:amqp-value:*"],
  footer: [0x78, "amqp:footer:map"],
} as const;

type DescriptorCodes = { readonly [Name in keyof typeof STANDARD]: (typeof STANDARD)[Name][0] };

export const DESCRIPTORS = Object.fromEntries(
  Object.entries(STANDARD).map(([name, [code]]) => [name, code]),
) as DescriptorCodes;

/** Stands for a symbol that is not a standard descriptor. */
export const UNKNOWN_DESCRIPTOR = -1;

const CODES_BY_SYMBOL = new Map<string, number>(Object.values(STANDARD).map(([code, symbol]) => [symbol, code]));

export function descriptorOfSymbol(symbol: string): number {
  return CODES_BY_SYMBOL.get(symbol) ?? UNKNOWN_DESCRIPTOR;
}
