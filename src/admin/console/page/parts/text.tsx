// Users' text enters the page only as text nodes. The content security policy refuses any other way.
import type { ComponentChildren, VNode } from "preact";
import { duration, whole } from "../../../diagnosis/figures.ts";
import { toJson } from "../api/json.ts";
import type { ApiHold, ApiTable } from "../api/shapes.ts";

/** What cannot be seen, or would reorder the text around it. */
const INVISIBLE = /[\p{Cc}\p{Bidi_Control}\u200b\ufeff]/gu;
/** Above the length of any name in AMQP, so that those are always shown whole and can be told apart. */
const MAX_NAME_LENGTH = 400;

export type Tone = "" | "good" | "warn" | "bad";

const TONE_OF_STATE: Readonly<Record<string, Tone>> = {
  running: "good",
  up: "good",
  single_active: "good",
  leader: "good",
  done: "good",
  flow: "warn",
  blocking: "warn",
  electing: "warn",
  candidate: "warn",
  starting: "warn",
  blocked: "bad",
  minority: "bad",
  down: "bad",
  silent: "bad",
  cut_off: "bad",
  failed: "bad",
  terminated: "bad",
};

/** Spells out invisible characters, except those in `kept`. */
export function visible(text: string, kept: string = ""): string {
  return text.replace(INVISIBLE, (character) =>
    kept.includes(character) ? character : `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

export function Name({ of }: { of: string }): VNode {
  const half = MAX_NAME_LENGTH / 2;
  const shown = of.length > MAX_NAME_LENGTH ? `${of.slice(0, half)}…${of.slice(-half)}` : of;
  return <bdi class="name">{visible(shown)}</bdi>;
}

export function Muted({ children }: { children: ComponentChildren }): VNode {
  return <span class="muted">{children}</span>;
}

export function Badge({ tone = "", children }: { tone?: Tone; children: ComponentChildren }): VNode {
  return <span class={`badge ${tone}`}>{children}</span>;
}

export function StateBadge({ of }: { of: string }): VNode {
  return <Badge tone={TONE_OF_STATE[of]}>{spaced(of)}</Badge>;
}

export function spaced(word: string): string {
  return word.replaceAll("_", " ");
}

export function holdText({ gate, account, duration_ms: ms }: ApiHold): string {
  return visible(`${spaced(gate)} of ${account}, for ${duration(ms)}`);
}

/** Arguments, headers or a policy's definition. Text is quoted, so that "5" and 5 can be told apart. */
export function Pairs({ of }: { of: ApiTable }): VNode {
  const entries = Object.entries(of);
  if (entries.length === 0) return <Muted>–</Muted>;
  return (
    <ul class="pairs">
      {entries.map(([key, value]) => (
        <li key={key}>
          <Muted>
            <Name of={key} />:
          </Muted>{" "}
          <bdi class="name">{visible(toJson(value))}</bdi>
        </li>
      ))}
    </ul>
  );
}

/** A figure that is not known is a dash, and never 0. */
export function figure(value: number | null | undefined, format: (value: number) => string = whole): string {
  return value === undefined || value === null ? "–" : format(value);
}

/** A trickle keeps its fraction, so that it does not look like nothing. */
export function rate(perSecond: number): string {
  return Math.abs(perSecond) < 10
    ? String(Number(perSecond.toFixed(Math.abs(perSecond) < 0.1 ? 2 : 1)))
    : whole(perSecond);
}

export function timeSpan(ms: number): string {
  const units = [
    ["d", 86_400_000],
    ["h", 3_600_000],
    ["min", 60_000],
    ["s", 1000],
  ] as const;
  const [unit, unitMs] = units.find(([, length]) => ms >= 2 * length) ?? ["ms", 1];
  return `${whole(ms / unitMs)} ${unit}`;
}

/** In the browser's time zone. Swedish happens to write a date and time as ISO 8601 does. */
export function localTime(time: number | string): string {
  return new Date(time).toLocaleString("sv-SE");
}
