import type { FlowBody } from "../../diagnosis/body.ts";
import { counted, whole } from "../../diagnosis/figures.ts";
import { Api, Refused } from "./api.ts";
import { nodeCard } from "./cards.ts";
import { Chain } from "./chain.ts";
import { Chart } from "./chart.ts";
import { byId, el, fill } from "./dom.ts";
import { Lists } from "./lists.ts";

/** Between an answer and the next question, so a broker that is slow is asked less often. */
const FLOW_REST_MS = 500;
const LIST_REST_MS = 3000;
const MAX_OTHER_FINDINGS = 3;

const chain = new Chain();
const charts = [
  new Chart(byId("rates"), { publish_rate: "queued", deliver_rate: "delivered", ack_rate: "acked" }),
  new Chart(byId("depths"), { messages_ready: "ready", messages_unacknowledged: "unacked" }),
];
const pause = byId("pause");

function show(flow: FlowBody): void {
  const { summary, findings, totals, nodes, node } = flow;
  const [first, ...others] = findings;
  const isGrave = first && /alarm|cut_off|no_majority|no_leader/.test(first.cause);
  byId("disposition").className = first ? (isGrave ? "bad" : "warn") : "good";
  fill(byId("summary"), summary);
  fill(byId("advice"), first?.advice ?? "Every publisher goes at its own pace.");
  fill(byId("others"), ...others.slice(0, MAX_OTHER_FINDINGS).map(({ sentence }) => el("li", "", sentence)));
  const connections = `${counted(totals.connections, "connection")}, ${whole(totals.held)} held`;
  fill(byId("census"), `${connections} · ${counted(totals.queues, "queue")} · seen from ${node}`);
  fill(byId("nodes"), ...nodes.map(nodeCard));
  chain.show(flow);
  for (const chart of charts) chart.add(totals);
}

async function refreshFlow(api: Api): Promise<void> {
  try {
    const flow = await api.get<FlowBody>("flow");
    document.body.classList.remove("stale");
    if (pause.ariaPressed !== "true") show(flow);
  } catch (error) {
    if (error instanceof Refused) return location.reload();
    document.body.classList.add("stale");
    fill(byId("outage"), `${(error as Error).message}. What you see is its last answer.`);
  }
}

async function repeat(restMs: number, action: () => Promise<void>): Promise<never> {
  for (;;) {
    if (!document.hidden && pause.ariaPressed !== "true") await action();
    await new Promise((resolve) => setTimeout(resolve, restMs));
  }
}

async function logIn(form: HTMLFormElement): Promise<void> {
  const [user, password] = [byId<HTMLInputElement>("user").value, byId<HTMLInputElement>("password").value];
  const api = new Api(user, password);
  const flow = await api.get<FlowBody>("flow");
  // A second press of the button has been overtaken by the first.
  if (!form.isConnected) return;
  form.remove();
  byId("app").hidden = false;
  fill(byId("whoami"), user);
  show(flow);
  const lists = new Lists(api);
  void repeat(FLOW_REST_MS, () => refreshFlow(api));
  void repeat(LIST_REST_MS, () => lists.refresh());
}

byId("login").onsubmit = (event): void => {
  event.preventDefault();
  logIn(byId("login")).catch((error: Error) => fill(byId("refusal"), error.message));
};
pause.onclick = (): void => {
  pause.ariaPressed = String(pause.ariaPressed !== "true");
};
byId("logout").onclick = (): void => location.reload();
