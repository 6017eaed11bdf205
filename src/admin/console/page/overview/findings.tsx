import type { VNode } from "preact";
import type { FlowBody, FlowFinding } from "../../../diagnosis/body.ts";
import { Notice } from "../parts/layout.tsx";
import { type Tone, visible } from "../parts/text.tsx";
import { href } from "../state/address.ts";
import { usePolled } from "../state/polling.ts";
import { outage, useAccess } from "../state/session.ts";
import { useStore } from "../state/store.ts";

const FINDINGS_REST_MS = 5000;
/** With these, messages are not taken at all, or a node is gone. */
const GRAVE_CAUSE = /alarm|cut_off|no_majority|no_leader|node_down/;

function toneOf({ cause }: FlowFinding): Tone {
  return GRAVE_CAUSE.test(cause) ? "bad" : "warn";
}

/** An old "all is well" is never shown: without a current diagnosis, the banner says that there is none. */
export function DiagnosisBanner({ flow, isKnown }: { flow: FlowBody; isKnown: boolean }): VNode {
  const [first, ...others] = flow.findings;
  if (useStore(outage) || !isKnown) {
    return (
      <section class="diagnosis bad" aria-label="Diagnosis">
        <h2>The state of the broker is not known</h2>
        <p class="muted">Node {flow.node} has stopped giving its diagnosis.</p>
      </section>
    );
  }
  return (
    <section class={`diagnosis ${first ? toneOf(first) : "good"}`} aria-label="Diagnosis">
      <h2>{visible(flow.summary)}</h2>
      <p class="muted">
        {visible(first?.advice ?? "Every publisher goes at its own pace.")} {first && <FindingLinks of={first} />}
      </p>
      {others.length > 0 && (
        <ul>
          {others.map((finding) => (
            <li key={keyOf(finding)}>
              {visible(finding.sentence)}. <span class="muted">{visible(finding.advice)}</span>{" "}
              <FindingLinks of={finding} />
            </li>
          ))}
        </ul>
      )}
    </section>
  );
}

function FindingLinks({ of: { queue, connection } }: { of: FlowFinding }): VNode {
  const seesAllConnections = useAccess("monitoring");
  return (
    <span class="link-row">
      {queue && <a href={href(["queues", queue.vhost, queue.name])}>Open the queue</a>}
      {connection && seesAllConnections && <a href={href(["connections", connection])}>Open the connection</a>}
    </span>
  );
}

/** The findings that concern one object, on that object's page. */
export function FindingsAbout({ concerns }: { concerns: (finding: FlowFinding) => boolean }): VNode {
  const { data } = usePolled<FlowBody>("flow", FINDINGS_REST_MS);
  return (
    <>
      {data?.findings.filter(concerns).map((finding) => (
        <Notice key={keyOf(finding)} tone={toneOf(finding)}>
          <b>{visible(finding.sentence)}.</b> {visible(finding.advice)}
        </Notice>
      ))}
    </>
  );
}

function keyOf({ cause, bottleneck, connection }: FlowFinding): string {
  return JSON.stringify([cause, bottleneck, connection]);
}
