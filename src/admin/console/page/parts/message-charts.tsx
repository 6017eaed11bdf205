// The two charts that the overview and a queue both have.
import type { VNode } from "preact";
import type { ApiLengths, ApiMessageStats } from "../api/shapes.ts";
import { Chart } from "./chart.tsx";

export function LengthChart({ title, of }: { title: string; of: ApiLengths }): VNode {
  const lines = [
    { label: "ready", now: of.messages_ready, details: of.messages_ready_details },
    { label: "unacked", now: of.messages_unacknowledged, details: of.messages_unacknowledged_details },
  ];
  return <Chart title={title} lines={lines} />;
}

export function RateChart({ of = {} }: { of: ApiMessageStats | undefined }): VNode {
  const lines = [
    { label: "published", details: of.publish_details },
    { label: "delivered", details: of.deliver_get_details },
    { label: "acked", details: of.ack_details },
    { label: "redelivered", details: of.redeliver_details },
  ];
  return <Chart title="Messages a second" lines={lines} isRate />;
}
