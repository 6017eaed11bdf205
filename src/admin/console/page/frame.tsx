import type { VNode } from "preact";
import { useEffect, useErrorBoundary, useRef } from "preact/hooks";
import type { SessionBody, SessionVhostBody } from "../../http/login/session-bodies.ts";
import { DialogHost } from "./forms/dialog.tsx";
import { Notice } from "./parts/layout.tsx";
import { Name } from "./parts/text.tsx";
import { type ConsoleSection, SECTIONS } from "./sections.tsx";
import { address, href } from "./state/address.ts";
import { isPaused, isTextSelected, refreshAll, usePolled } from "./state/polling.ts";
import { logOut, outage, RIGHTS_REST_MS, session, useHeartbeat, vhosts } from "./state/session.ts";
import { useStore } from "./state/store.ts";

/** What surrounds every page of a user who is logged in. */
export function Frame(): VNode {
  useHeartbeat();
  const [current, failure] = [useStore(session), useStore(outage)];
  const { data: visibleVhosts } = usePolled<SessionVhostBody[]>("session/vhosts", RIGHTS_REST_MS);
  useEffect(() => visibleVhosts && vhosts.set(visibleVhosts), [visibleVhosts]);
  const { segments } = useStore(address);
  const offered = SECTIONS.filter(({ access }) => current?.access.includes(access ?? "management"));
  const section = offered.find(({ path }) => path === segments[0]);
  const adminSections = offered.filter(({ isAdmin }) => isAdmin);

  // A screen reader and the Tab key start again at the top of a new page, as they would after a real navigation.
  const main = useRef<HTMLElement>(null);
  const pageKey = href(segments);
  useEffect(() => {
    scrollTo(0, 0);
    main.current?.focus({ preventScroll: true });
  }, [pageKey]);

  return (
    <>
      <header class="top">
        <a class="brand" href="#/">
          <img src="icon.svg" alt="" /> Weir
        </a>
        <nav aria-label="Sections">
          {offered.map((other) => !other.isAdmin && <SectionLink key={other.path} to={other} current={section} />)}
          {adminSections[0] && (
            <a href={href([adminSections[0].path])} aria-current={section?.isAdmin ? "page" : undefined}>
              Admin
            </a>
          )}
        </nav>
        <SessionControls of={current} isAnswering={!failure} />
      </header>
      <div class="outage" role="alert">
        {failure
          ? `${failure}. ${current ? "What you see is from before that." : "Trying again…"}`
          : current?.in_service === false &&
            `Node ${current.node} is starting, stopping or cut off, and serves no clients.`}
      </div>
      <main ref={main} tabIndex={-1} class={failure ? "stack stale" : "stack"}>
        {section?.isAdmin && (
          <nav class="tabs" aria-label="Admin">
            {adminSections.map((other) => (
              <SectionLink key={other.path} to={other} current={section} />
            ))}
          </nav>
        )}
        {current && <Page key={pageKey} section={section} names={segments.slice(1)} />}
      </main>
      <DialogHost />
    </>
  );
}

function SectionLink({ to, current }: { to: ConsoleSection; current: ConsoleSection | undefined }): VNode {
  return (
    <a href={href([to.path])} aria-current={to === current ? "page" : undefined}>
      {to.title}
    </a>
  );
}

function Page({ section, names }: { section: ConsoleSection | undefined; names: readonly string[] }): VNode {
  const [error] = useErrorBoundary((thrown) => reportError(thrown));
  if (error) return <Notice tone="bad">This page could not be drawn: {String(error)}</Notice>;
  return section?.page(...names) ?? <Notice tone="warn">There is no such page, or it is not open to you.</Notice>;
}

function SessionControls({ of, isAnswering }: { of: SessionBody | undefined; isAnswering: boolean }): VNode {
  const [paused, selecting] = [useStore(isPaused), useStore(isTextSelected)];
  const togglePause = (): void => {
    isPaused.set(!paused);
    if (paused) refreshAll();
  };
  const state = !isAnswering ? "no answer" : paused ? "paused" : selecting ? "paused for your selection" : "live";
  return (
    <div class="session">
      {of && (
        <span
          class={`liveness ${!isAnswering ? "bad" : state === "live" ? "water" : "warn"}`}
          title={`Cluster ${of.cluster_name}`}
        >
          <span class="whose">
            <Name of={of.user} /> on <Name of={of.node} />,
          </span>{" "}
          {state}
        </span>
      )}
      <button type="button" onClick={togglePause}>
        {paused ? "Resume" : "Pause"}
      </button>
      <button type="button" onClick={logOut}>
        Log out
      </button>
    </div>
  );
}
