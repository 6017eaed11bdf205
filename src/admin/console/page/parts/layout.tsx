import type { ComponentChildren, VNode } from "preact";
import { useEffect } from "preact/hooks";
import { address, href, useParam } from "../state/address.ts";
import type { Polled } from "../state/polling.ts";
import { outage } from "../state/session.ts";
import { useStore } from "../state/store.ts";
import { Name, type Tone, visible } from "./text.tsx";

interface HeadingProps {
  readonly title: string;
  /** The line above the title, which says what kind of thing this is and where. */
  readonly context?: ComponentChildren;
  readonly badges?: ComponentChildren;
  /** The actions. */
  readonly children?: ComponentChildren;
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${visible(title)} · Weir`;
  }, [title]);
}

export function Heading({ title, context, badges, children }: HeadingProps): VNode {
  useTitle(title);
  return (
    <header class="heading">
      <div>
        {context && <p class="muted">{context}</p>}
        <div class="title">
          <h1>
            <Name of={title} />
          </h1>
          {badges}
        </div>
      </div>
      <div class="actions">{children}</div>
    </header>
  );
}

export function Panel({ title, children }: { title?: string; children: ComponentChildren }): VNode {
  return (
    <section class="panel" aria-label={title}>
      {title && <h2>{title}</h2>}
      {children}
    </section>
  );
}

export function Notice({ tone = "", children }: { tone?: Tone; children: ComponentChildren }): VNode {
  return (
    <div class={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      {children}
    </div>
  );
}

/** Draws what has been polled. If the last request failed, it says why, and greys out what is left from before. */
export function Loaded<Data>(props: { of: Polled<Data>; children: (data: Data) => ComponentChildren }): VNode {
  const { data, failure } = props.of;
  const isToldAlready = useStore(outage) !== "" && failure?.status === 0;
  if (failure?.status === 404) return <Notice tone="warn">Not found: {visible(failure.message)}.</Notice>;
  return (
    <>
      {failure && !isToldAlready && <Notice tone="bad">{visible(failure.message)}</Notice>}
      {data === undefined ? (
        !failure && <p class="empty">Loading…</p>
      ) : (
        <div class={failure ? "stack stale" : "stack"}>{props.children(data)}</div>
      )}
    </>
  );
}

/** Labels with their values. One whose value is false, null or undefined is left out. */
export function Facts({
  of,
  kind = "facts",
}: {
  of: Record<string, ComponentChildren>;
  kind?: "facts" | "stats";
}): VNode {
  const known = Object.entries(of).filter(([, value]) => value !== false && value !== null && value !== undefined);
  return (
    <dl class={kind}>
      {known.map(([label, value]) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

/** The tabs of one object's page, by their titles. One that is false is not offered. */
export function Tabs({ of }: { of: Record<string, VNode | false> }): VNode {
  const tabs = Object.entries(of).filter(([, content]) => content);
  const wanted = useParam("tab");
  const [current, content] = tabs.find(([title]) => title.toLowerCase() === wanted) ?? tabs[0] ?? [];
  return (
    <>
      <nav class="tabs" aria-label="Parts of this page">
        {tabs.map(([title], i) => (
          <a
            key={title}
            href={href(address.value.segments, { tab: i > 0 ? title.toLowerCase() : undefined })}
            aria-current={title === current ? "page" : undefined}
          >
            {title}
          </a>
        ))}
      </nav>
      <div class="stack" key={current}>
        {content}
      </div>
    </>
  );
}

export function Meter({ share, tone = "" }: { share: number; tone?: Tone }): VNode {
  return (
    <div class="meter">
      <i class={tone} style={{ width: `${100 * Math.min(1, Math.max(0, share || 0))}%` }} />
    </div>
  );
}
