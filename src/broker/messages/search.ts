// One bounded step of a search through a queue. The leader keeps nothing between steps, so any leader can take the next.

import type { Clock } from "../../platform/clock.ts";
import { IdRanges } from "../../primitives/ids/id-ranges.ts";
import { IdSet } from "../../primitives/ids/id-set.ts";
import { enqueuedAtMsOf } from "../../queue/delays/times.ts";
import type { QueueBrowser } from "../../queue/leader/browser.ts";
import { deathsOf } from "../../queue/message/deaths.ts";
import { contentTestOf, type MessageFilter, type MessageState, passesTime } from "../../queue/message/filter.ts";
import type { MessageView } from "../../queue/message/layout.ts";
import { type ShownMessage, shownMessageOf } from "../../queue/message/shown-message.ts";
import type { LeaderProcedure } from "./leader-calls.ts";

export interface SearchRequest {
  readonly filter: MessageFilter;
  /** The ids to look at, as the bounds of `IdRanges`. Without them, it looks at all that the queue has from `cursor` on. */
  readonly ranges?: number[];
  readonly cursor?: number;
  /** The step ends with the match that reaches `maxCount` or `maxBytes`, or after `maxMs`. */
  readonly maxCount: number;
  readonly maxBytes: number;
  readonly maxMs: number;
  /** What each match is to have besides its facts: its content with so many bytes of the body, or its origin. */
  readonly shownBodyBytes?: number;
  readonly withOrigin?: boolean;
}

export interface FoundMessage extends Pick<ShownMessage, "amqp10"> {
  readonly id: number;
  readonly state: MessageState;
  readonly enqueuedAtMs: number;
  /** Only a delayed message has this. */
  readonly dueAtMs?: number;
  readonly failedCount: number;
  readonly bodyBytes: number;
  /** The queue in which it last died. */
  readonly origin?: string;
  /** In base64: the message as a consumer would get it, in the layout of `MessageView`, with its body cut short. */
  readonly content?: string;
}

export interface SearchResult {
  readonly matches: readonly FoundMessage[];
  readonly scannedCount: number;
  /** All the messages in the queue. */
  readonly totalCount: number;
  /** The ids that the step did not get to, and the first of them. */
  readonly ranges: number[];
  readonly cursor: number | undefined;
}

export const SEARCH: LeaderProcedure<SearchRequest, SearchResult> = { name: "search-messages" };

export async function search(browser: QueueBrowser, request: SearchRequest, clock: Clock): Promise<SearchResult> {
  const { filter, ranges, cursor, maxCount, maxBytes, maxMs, shownBodyBytes, withOrigin } = request;
  const remaining = ranges ? IdSet.of(new IdRanges(ranges)) : browser.idsFrom(cursor);
  const totalCount = browser.messageCount;
  const passesContent = contentTestOf(filter);
  const matches: FoundMessage[] = [];
  let [matchedBytes, isTimeUp, hasBegun] = [0, false, false];
  const timer = clock.after(maxMs, () => {
    isTimeUp = true;
  });
  const scannedCount = await browser.scan(remaining, {
    // However slow the disk is, a step gets past one message, so that a search comes to its end.
    isDone: () => (isTimeUp && hasBegun) || matches.length >= maxCount || matchedBytes >= maxBytes,
    mayMatch({ enqueuedAtMs, facts }) {
      const mayMatch = facts?.enqueuedAtMs !== undefined || passesTime(filter, enqueuedAtMs);
      hasBegun ||= !mayMatch;
      return mayMatch;
    },
    visit(id, message, batch): undefined {
      hasBegun = true;
      const enqueuedAtMs = enqueuedAtMsOf(batch, id);
      if (!passesTime(filter, enqueuedAtMs)) return;
      const failedCount = browser.failedCountOf(id);
      const state = passesContent(message, failedCount) ? browser.stateOf(id) : undefined;
      if (state === undefined || state !== (filter.state ?? state)) return;
      const shown = shownBodyBytes === undefined ? undefined : shownMessageOf(message, failedCount, shownBodyBytes);
      const content = shown && encode(shown.view);
      const origin = withOrigin ? deathsOf(message)[0]?.queue : undefined;
      matchedBytes += content?.length ?? message.end - message.start;
      const dueAtMs = state === "delayed" ? browser.dueAtMsOf(id, batch) : undefined;
      const bodyBytes = shown?.bodyBytes ?? message.end - message.bodyAt;
      matches.push({
        id,
        state,
        enqueuedAtMs,
        dueAtMs,
        failedCount,
        bodyBytes,
        origin,
        content,
        amqp10: shown?.amqp10,
      });
    },
  });
  timer.cancel();
  const rest = { ranges: remaining.toRanges().toJSON(), cursor: browser.firstOf(remaining) };
  return { matches, scannedCount, totalCount, ...rest };
}

function encode({ bytes, start, end }: MessageView): string {
  return bytes.toString("base64", start, end);
}
