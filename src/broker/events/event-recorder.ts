import type { Clock } from "../../platform/clock.ts";
import type { Logger } from "../../platform/logger.ts";
import type { Actor, BrokerEvent, EventFacts } from "./event.ts";
import { EVENT_TYPES, type EventType } from "./event-types.ts";
import { type KeptEvent, RecentEvents } from "./recent-events.ts";

/** How often `endPeriod` is to be called. */
export const SUMMARY_PERIOD_MS = 60_000;
/** So many routine events of one type are recorded singly in a period. The rest of them make one summary. */
const ROUTINE_EVENTS_PER_PERIOD = 10;
const MAX_TEXT_LENGTH = 1000;
const MAX_LIST_LENGTH = 32;

/** The routine events of one type in the current period. */
interface RoutineCount {
  singlesLeft: number;
  summary: KeptEvent | undefined;
}

/** The record of what has happened on this node. Each event is a line in the log, and the latest are kept for the API. */
export class EventRecorder {
  readonly #node: string;
  readonly #clock: Clock;
  readonly #logger: Logger;
  readonly #idPrefix: string;
  readonly #recent = new RecentEvents();
  readonly #routine = new Map<EventType, RoutineCount>();
  #lastSequence = 0;

  constructor(node: string, clock: Clock, logger: Logger) {
    this.#node = node;
    this.#clock = clock;
    this.#logger = logger;
    this.#idPrefix = `${node}-${clock.wallMs().toString(36)}-`;
  }

  /** Call it once the thing has happened, on the one node that did it or was asked to. */
  record(type: EventType, facts: EventFacts): void {
    const routine = facts.isRoutine ? this.#routineCountOf(type) : undefined;
    if (routine && routine.singlesLeft-- <= 0) this.#summarize(type, facts, routine);
    else this.#log(this.#keep(type, facts).event);
  }

  /** Returns up to `count` of the events that `isWanted` picks, the newest first. */
  latest(count: number, isWanted: (kept: Readonly<KeptEvent>) => boolean): BrokerEvent[] {
    return [...this.#recent]
      .filter(isWanted)
      .sort((a, b) => b.event.timestamp - a.event.timestamp || b.sequence - a.sequence)
      .slice(0, count)
      .map(({ event }) => event);
  }

  /** Logs the summaries of the period. While a flood goes on, the next period has nothing but its summary. */
  endPeriod(): void {
    for (const [type, { summary }] of this.#routine) {
      if (summary) this.#log(summary.event);
      if (summary && summary.event.count > ROUTINE_EVENTS_PER_PERIOD) {
        this.#routine.set(type, { singlesLeft: 0, summary: undefined });
      } else {
        this.#routine.delete(type);
      }
    }
  }

  /** Marks the events of vhosts that have been deleted. */
  reviewVhosts(exists: (vhost: string) => boolean): void {
    for (const kept of this.#recent) kept.hasLostVhost ||= kept.event.vhost !== null && !exists(kept.event.vhost);
  }

  #routineCountOf(type: EventType): RoutineCount {
    const routine = this.#routine.get(type) ?? { singlesLeft: ROUTINE_EVENTS_PER_PERIOD, summary: undefined };
    this.#routine.set(type, routine);
    return routine;
  }

  #keep(type: EventType, { by, vhost, subject, details = {}, isRoutine }: EventFacts): KeptEvent {
    const { level, message } = EVENT_TYPES[type];
    const sequence = ++this.#lastSequence;
    const whole: BrokerEvent = {
      id: this.#idPrefix + sequence,
      timestamp: this.#clock.wallMs(),
      node: this.#node,
      type,
      level,
      message,
      vhost: vhost ?? null,
      subject: subject ?? null,
      by: by ?? null,
      details,
      count: 1,
    };
    // The way through JSON measures the event, and makes a copy that keeps none of a client's long texts alive.
    const json = JSON.stringify(whole, shorten);
    const kept = { event: JSON.parse(json), sequence, sizeBytes: Buffer.byteLength(json), hasLostVhost: false };
    this.#recent.add(isRoutine ? `routine ${type}` : `${type} ${by?.user ?? ""}`, kept);
    return kept;
  }

  /** The summary is among the recent events from its first moment, so that a flood shows while it lasts. */
  #summarize(type: EventType, facts: EventFacts, routine: RoutineCount): void {
    const { by, vhost, subject, details } = facts;
    const { message, subjectField } = EVENT_TYPES[type];
    this.#logger.debug({ event: type, ...details, by, vhost, [subjectField]: subject }, message);
    if (!routine.summary) {
      routine.summary = this.#keep(type, facts);
      return;
    }
    const { event } = routine.summary;
    const messages = details?.messages;
    routine.summary.event = {
      ...event,
      timestamp: this.#clock.wallMs(),
      vhost: event.vhost === vhost ? event.vhost : null,
      subject: event.subject === subject ? event.subject : null,
      by: event.by && isSameActor(event.by, by) ? event.by : null,
      details: {
        since: event.details.since ?? event.timestamp,
        messages:
          typeof messages === "number" ? messages + Number(event.details.messages ?? 0) : event.details.messages,
      },
      count: event.count + 1,
    };
  }

  #log({ type, level, message, vhost, subject, by, details, count }: BrokerEvent): void {
    const fields = {
      event: type,
      ...details,
      ...(count > 1 && { count }),
      ...(by && { by }),
      ...(vhost !== null && { vhost }),
      ...(subject !== null && { [EVENT_TYPES[type].subjectField]: subject }),
    };
    if (level === "warning") this.#logger.warn(fields, message);
    else this.#logger.info(fields, message);
  }
}

function isSameActor(a: Actor, b: Actor | undefined): boolean {
  return a.user === b?.user && a.address === b.address;
}

/** A replacer for `JSON.stringify`, which bounds what users have written. */
function shorten(_: string, value: unknown): unknown {
  if (typeof value === "string" && value.length > MAX_TEXT_LENGTH) return `${value.slice(0, MAX_TEXT_LENGTH)}...`;
  if (Array.isArray(value) && value.length > MAX_LIST_LENGTH) return [...value.slice(0, MAX_LIST_LENGTH), "..."];
  return value;
}
