/** The feature level of delays, retries, deduplication, groups, delivery rates and the exchange types that came with them. */
export const DELIVERY_CONTROL_LEVEL = 2;
