// Browsed messages, as docs/http-api.md describes them.
import type { ApiTable } from "../api/shapes.ts";

export interface ApiDeath {
  readonly queue: string;
  readonly reason: string;
  readonly count: number;
  readonly time: string;
}

export interface ApiMessage {
  readonly id: string;
  readonly state: string;
  readonly enqueued_at: string;
  readonly due_at?: string;
  readonly delivery_count: number;
  readonly exchange: string;
  readonly routing_key: string;
  readonly properties: ApiTable & { readonly headers?: ApiTable };
  readonly payload: string;
  readonly payload_bytes: number;
  readonly payload_encoding: "string" | "base64";
  /** Only for a message of AMQP 1.0. */
  readonly amqp10?: ApiTable;
  /** The latest first. */
  readonly deaths: readonly ApiDeath[];
}

export interface ApiMessagePage {
  readonly items: readonly ApiMessage[];
  /** Null at the end of the queue. */
  readonly cursor: string | null;
  readonly scanned: number;
  readonly total: number;
}

/** The filters that are set, by their names in the API. */
export type SearchTerms = Readonly<Record<string, string>>;
