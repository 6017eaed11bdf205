import fc from "fast-check";
import { expect, test } from "vitest";
import { AmqpError } from "../../src/amqp/errors.ts";

test("a soft error closes the channel and a hard one the connection", () => {
  expect(new AmqpError("NOT_FOUND", "no queue 'q' in vhost '/'")).toMatchObject({
    replyCode: 404,
    replyText: "NOT_FOUND - no queue 'q' in vhost '/'",
    closesConnection: false,
  });
  expect(new AmqpError("CONNECTION_FORCED", "bye")).toMatchObject({ replyCode: 320, closesConnection: true });
});

test("a long reply text is cut to a short string between characters", () => {
  fc.assert(
    fc.property(fc.string({ unit: "binary", minLength: 250, maxLength: 300 }), (explanation) => {
      const { replyText, message } = new AmqpError("NOT_FOUND", explanation);
      expect(Buffer.byteLength(replyText)).toBeLessThanOrEqual(255);
      expect(Buffer.byteLength(replyText)).toBeGreaterThan(251);
      expect(message.startsWith(replyText.slice(0, -"...".length))).toBe(true);
    }),
  );
});
