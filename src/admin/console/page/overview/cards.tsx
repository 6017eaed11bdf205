// One card for each stage that a message passes.
import type { ComponentChildren, VNode } from "preact";
import type { FlowChannel, FlowConnection, FlowNode, FlowQueue } from "../../../diagnosis/body.ts";
import { counted, duration, size, whole } from "../../../diagnosis/figures.ts";
import { Meter } from "../parts/layout.tsx";
import { ConnectionLink, NodeLink, QueueLink } from "../parts/links.tsx";
import { Badge, Name, rate, StateBadge, spaced, type Tone } from "../parts/text.tsx";

function Card(props: { title: ComponentChildren; tag?: ComponentChildren; children?: ComponentChildren }): VNode {
  return (
    <div class="card">
      <header>
        <b>{props.title}</b>
        <span class="badges">{props.tag}</span>
      </header>
      {props.children}
    </div>
  );
}

function Line(props: { label: string; share?: number; tone?: Tone; children: ComponentChildren }): VNode {
  return (
    <>
      <div class="line">
        <span>{props.label}</span>
        <b>{props.children}</b>
      </div>
      {props.share !== undefined && <Meter share={props.share} tone={props.tone} />}
    </>
  );
}

export function ConnectionCard({ connection }: { connection: FlowConnection }): VNode {
  const { name, label, user, state, hold, publish_rate } = connection;
  return (
    <Card
      title={<ConnectionLink name={name} label={label} user={user} />}
      tag={<Badge tone={state === "blocked" ? "bad" : hold ? "warn" : "good"}>{state}</Badge>}
    >
      <Line label="publishes">{rate(publish_rate)}/s</Line>
      {hold && <Line label={`held by ${spaced(hold.gate)}`}>{duration(hold.ms)}</Line>}
      {hold?.links !== undefined && <Line label="links held">{whole(hold.links)}</Line>}
    </Card>
  );
}

export function ChannelCard({ channel }: { channel: FlowChannel }): VNode {
  const { number, credit, credit_limit, pending_commands, is_held, session } = channel;
  return (
    <Card title={`${session ? "session" : "channel"} ${number}`} tag={is_held && <Badge tone="warn">held</Badge>}>
      {credit_limit !== null && (
        <Line label="credit" share={credit / credit_limit} tone={is_held ? "warn" : ""}>
          {whole(credit)} of {whole(credit_limit)}
        </Line>
      )}
      {session && session.link !== null && (
        <>
          <Line label="link">
            <Name of={session.link} />
          </Line>
          <Line label="link credit">{whole(credit)}</Line>
        </>
      )}
      {session && <Line label="window">{counted(session.incoming_window, "frame")}</Line>}
      <Line label="pending">{counted(pending_commands, "command")}</Line>
    </Card>
  );
}

export function BudgetCard({ node: { name, state, alarms, figures } }: { node: FlowNode }): VNode {
  if (!figures) return <Card title={<NodeLink name={name} />} tag={<StateBadge of={state} />} />;
  const trouble = alarms[0] ? `${alarms[0]} alarm` : state !== "up" && spaced(state);
  const { bytes, limit_bytes: limit, stuck_bytes: stuck, reserved_bytes: reserved, in_line: inLine } = figures.budget;
  return (
    <Card title={<NodeLink name={name} />} tag={trouble && <Badge tone="bad">{trouble}</Badge>}>
      <Line label="in use" share={bytes / limit} tone={bytes >= limit ? "warn" : ""}>
        {size(bytes)} of {size(limit)}
      </Line>
      {inLine > 0 && <Line label="in line">{counted(inLine, "publisher")}</Line>}
      {stuck > 0 && <Line label="stuck">{size(stuck)}</Line>}
      {reserved > 0 && <Line label="reserved">{size(reserved)}</Line>}
    </Card>
  );
}

export function QueueCard({ queue }: { queue: FlowQueue }): VNode {
  const { name, vhost, type, leader, trend, pending_commands, consumers } = queue;
  const { count } = consumers;
  const stalls = [
    [consumers.at_prefetch, "at prefetch"],
    [consumers.without_credit, "without credit"],
    [consumers.not_reading, "not reading"],
  ] as const;
  const [most, how] = stalls.reduce((worst, stall) => (stall[0] > worst[0] ? stall : worst));
  const stalled = most > 0 && `, ${whole(most)} ${how}`;
  return (
    <Card
      title={<QueueLink vhost={vhost} name={name} />}
      tag={leader ? <Badge>{`${type} · ${leader}`}</Badge> : <Badge tone="bad">no leader</Badge>}
    >
      {vhost !== "/" && (
        <Line label="vhost">
          <Name of={vhost} />
        </Line>
      )}
      {pending_commands > 0 && <Line label="pending">{counted(pending_commands, "command")}</Line>}
      {trend && (
        <Line label={`${whole(trend.messages_ready)} ready`}>
          {leader ? `${rate(trend.publish_rate)}/s in, ${rate(trend.deliver_rate)}/s out` : "when last known"}
        </Line>
      )}
      {count > 0 && (
        <Line label={`${whole(trend?.messages_unacknowledged ?? 0)} unacked`}>
          {counted(count, "consumer")}
          {stalled}
        </Line>
      )}
    </Card>
  );
}

export function LogCard({ node, queues }: { node: FlowNode; queues: readonly FlowQueue[] }): VNode {
  const { name, state, figures } = node;
  if (!figures) return <Card title={<NodeLink name={name} />} tag={<StateBadge of={state} />} />;
  const { sync_ms: syncMs, backlog_bytes: backlog } = figures.log;
  const lags = queues.flatMap(({ leader, members }) =>
    leader === name ? [] : (members.find((member) => member.node === name)?.lag ?? []),
  );
  const roles = [queues.some(({ leader }) => leader === name) && "leads", lags.length > 0 && "follows"].filter(Boolean);
  return (
    <Card title={<NodeLink name={name} />} tag={roles.length > 0 && <Badge>{roles.join(" · ")}</Badge>}>
      <Line label="syncs take">{syncMs === null ? "idle" : duration(syncMs)}</Line>
      <Line label="unsynced">{size(backlog)}</Line>
      {lags.length > 0 && <Line label="entries behind">{whole(Math.max(...lags))}</Line>}
    </Card>
  );
}

export function NodeCard({ node: { name, state, alarms, figures } }: { node: FlowNode }): VNode {
  const { memory, disk } = figures ?? {};
  const toneOf = (resource: "memory" | "disk"): Tone => (alarms.includes(resource) ? "bad" : "");
  const badges = alarms.map((alarm) => <Badge key={alarm} tone="bad">{`${alarm} alarm`}</Badge>);
  return (
    <Card title={<NodeLink name={name} />} tag={[badges, <StateBadge key="state" of={state} />]}>
      {memory && (
        <Line label="memory" share={memory.bytes / memory.limit_bytes} tone={toneOf("memory")}>
          {size(memory.bytes)} of {size(memory.limit_bytes)}
        </Line>
      )}
      {disk && (
        <Line label="disk" share={disk.limit_bytes / disk.bytes} tone={toneOf("disk")}>
          {size(disk.bytes)} free, alarm at {size(disk.limit_bytes)}
        </Line>
      )}
    </Card>
  );
}
