// What passes between the host's thread and the broker's.
import type { SettingAssignment } from "../settings/assignment.ts";

/** The options of `startBroker`, checked and as plain data. */
export interface Launch {
  readonly assignments: readonly SettingAssignment[];
  readonly nodeCount: number;
  readonly hasHttp: boolean;
  readonly isInMemory: boolean;
  readonly definitionsJson: string | undefined;
  readonly isLogWanted: boolean;
}

export interface BrokerControls {
  reset(): Promise<void>;
  restart(): Promise<void>;
  raiseAlarm(resource: unknown): Promise<void>;
  clearAlarm(resource: unknown): Promise<void>;
  dropConnections(): Promise<void>;
  killNode(index: number): Promise<void>;
  restartNode(index: number): Promise<void>;
  stop(): Promise<void>;
}

export type ThreadRequest =
  | { readonly method: "start"; readonly argument: Launch }
  | { readonly method: keyof BrokerControls; readonly argument: unknown };

export interface ThreadLogRecord {
  readonly level: "debug" | "info" | "warn" | "error";
  readonly node: string;
  readonly msg: string;
  readonly [field: string]: unknown;
}

export type ThreadMessage =
  | { readonly kind: "done"; readonly id: number; readonly result: unknown }
  | { readonly kind: "refused"; readonly id: number; readonly reason: string }
  | { readonly kind: "log"; readonly record: ThreadLogRecord }
  /** No broker has run in the thread for a while. */
  | { readonly kind: "idle" };

export const STOPPED = "the broker has been stopped";
