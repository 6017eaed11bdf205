import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { FlowBody } from "../../../diagnosis/body.ts";
import { counted, whole } from "../../../diagnosis/figures.ts";
import { BudgetCard, ChannelCard, ConnectionCard, LogCard, QueueCard } from "./cards.tsx";
import { cardKey, pathsOf, wiresOf } from "./wires.ts";

/** As many as leave the picture readable. The diagnosis lists them in order of importance. */
const MAX_SHOWN = 5;

/** The way of a message from left to right, as cards and the wires between them. */
export function FlowPicture({ flow }: { flow: FlowBody }): VNode {
  const { nodes, totals, findings } = flow;
  const bottleneck = findings[0]?.bottleneck;
  // A node's alarms and lease stop its publishers where its budget does.
  const marked = bottleneck && cardKey(bottleneck.stage === "node" ? "budget" : bottleneck.stage, bottleneck.id);
  const connections = flow.connections
    .slice(0, MAX_SHOWN)
    .sort((a, b) => a.node.localeCompare(b.node) || a.label.localeCompare(b.label));
  const queues = flow.queues
    .filter(({ id }, i) => i < MAX_SHOWN || id === bottleneck?.id)
    .sort((a, b) => (a.leader ?? "").localeCompare(b.leader ?? "") || a.name.localeCompare(b.name));
  const unshownHeld = totals.held - connections.filter(({ hold }) => hold).length;

  const picture = useRef<HTMLDivElement>(null);
  const [paths, setPaths] = useState<ReturnType<typeof pathsOf>>([]);
  useLayoutEffect(() => {
    const element = picture.current as HTMLDivElement;
    // It also calls back once when it begins to observe.
    const resizing = new ResizeObserver(() => setPaths(pathsOf(wiresOf(connections, queues, marked), element)));
    resizing.observe(element);
    return () => resizing.disconnect();
  }, [flow]);

  const place = (key: string, card: VNode): VNode => (
    <div key={key} data-card={key} class={key === marked ? "bottleneck" : undefined}>
      {card}
    </div>
  );
  return (
    <section class="panel" aria-label="The way of a message">
      <div class="flow" ref={picture}>
        <svg class="wires" aria-hidden="true">
          {paths.map(({ key, tone, d }) => (
            <path key={key} class={tone} d={d} />
          ))}
        </svg>
        <div class="pair">
          <h2>Connections</h2>
          <h2>Channels</h2>
        </div>
        <div class="stage">
          {connections.map((connection) => (
            <div key={connection.name} class="pair">
              {place(cardKey("connection", connection.name), <ConnectionCard connection={connection} />)}
              {connection.channel &&
                place(cardKey("channel", connection.name), <ChannelCard channel={connection.channel} />)}
            </div>
          ))}
          {connections.length === 0 && totals.hidden_publishers === 0 && <p class="more">Nobody is publishing</p>}
          {totals.hidden_publishers > 0 && (
            <p class="more">
              {counted(totals.hidden_publishers, "publisher")} of other users, {whole(totals.hidden_held)} held
            </p>
          )}
          {unshownHeld > 0 && <p class="more">and {whole(unshownHeld)} more held</p>}
        </div>
        <h2>Budget</h2>
        <div class="stage">{nodes.map((node) => place(cardKey("budget", node.name), <BudgetCard node={node} />))}</div>
        <h2>Queues</h2>
        <div class="stage">
          {queues.map((queue) => place(cardKey("queue", queue.id), <QueueCard queue={queue} />))}
          {totals.queues === 0 && <p class="more">No queues yet</p>}
          {totals.queues > queues.length && (
            <a class="more" href="#/queues">
              and {whole(totals.queues - queues.length)} more
            </a>
          )}
        </div>
        <h2>Log and followers</h2>
        <div class="stage">
          {nodes.map((node) => place(cardKey("log", node.name), <LogCard node={node} queues={queues} />))}
        </div>
      </div>
    </section>
  );
}
