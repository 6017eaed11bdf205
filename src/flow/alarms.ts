import type { Cause } from "./holds.ts";

export type Resource = "disk" | "memory";
type AlarmListener = (node: string, resource: Resource, isRaised: boolean) => void;

export const RESOURCES: readonly Resource[] = ["disk", "memory"];

/** Which resources are short, on any node. While one is, no connection gets past its next publish. */
export class Alarms {
  /** What the node has still taken from clients of AMQP 1.0 since it was last free of alarms. */
  takenBytes = 0;
  readonly #self: string;
  /** Oldest first. */
  #raised: { readonly node: string; readonly resource: Resource }[] = [];
  readonly #listeners: AlarmListener[] = [];
  /** This node's resources that really are short, and those that are only declared to be. */
  readonly #short = new Set<Resource>();
  readonly #forced = new Set<Resource>();
  #cause: Cause | undefined;

  constructor(nodeName: string) {
    this.#self = nodeName;
  }

  get cause(): Cause | undefined {
    return this.#cause;
  }

  /** The text of `connection.blocked`. */
  get reason(): string {
    const short = RESOURCES.filter((resource) => this.#raised.some((alarm) => alarm.resource === resource));
    return `low on ${short.join(" & ")}`;
  }

  raisedOn(node: string = this.#self): Resource[] {
    return RESOURCES.filter((resource) => this.isRaised(resource, node));
  }

  isRaised(resource: Resource, node: string = this.#self): boolean {
    return this.#raised.some((alarm) => alarm.node === node && alarm.resource === resource);
  }

  onChange(listener: AlarmListener): void {
    this.#listeners.push(listener);
  }

  set(resource: Resource, isRaised: boolean, node: string = this.#self): void {
    if (node === this.#self) this.#short[isRaised ? "add" : "delete"](resource);
    this.#update(resource, isRaised || (node === this.#self && this.#forced.has(resource)), node);
  }

  /** Keeps an alarm of this node raised whatever its monitor finds, for a program that tests its clients. */
  force(resource: Resource, isForced: boolean): void {
    this.#forced[isForced ? "add" : "delete"](resource);
    this.set(resource, this.#short.has(resource));
  }

  #update(resource: Resource, isRaised: boolean, node: string): void {
    if (isRaised === this.isRaised(resource, node)) return;
    if (isRaised) this.#raised.push({ node, resource });
    else this.#raised = this.#raised.filter((alarm) => alarm.node !== node || alarm.resource !== resource);
    const [oldest] = this.#raised;
    if (!oldest) this.takenBytes = 0;
    this.#cause = oldest && { gate: `${oldest.resource}_alarm`, account: `node '${oldest.node}'` };
    for (const listener of this.#listeners) listener(node, resource, isRaised);
  }

  /** Replaces all of a peer's alarms with those that it has reported. */
  setAll(node: string, raised: readonly Resource[]): void {
    for (const resource of RESOURCES) this.set(resource, raised.includes(resource), node);
  }
}
