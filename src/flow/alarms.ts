import type { Cause } from "./holds.ts";

export type Resource = "disk" | "memory";
type AlarmListener = (resource: Resource, isRaised: boolean) => void;

/** Which resources are short. While any is, no connection gets past its next publish. */
export class Alarms {
  readonly #account: string;
  readonly #raised = new Set<Resource>();
  readonly #listeners: AlarmListener[] = [];
  #cause: Cause | undefined;

  constructor(nodeName: string) {
    this.#account = `node '${nodeName}'`;
  }

  get cause(): Cause | undefined {
    return this.#cause;
  }

  /** The text of `connection.blocked`. */
  get reason(): string {
    return `low on ${[...this.#raised].sort().join(" & ")}`;
  }

  isRaised(resource: Resource): boolean {
    return this.#raised.has(resource);
  }

  onChange(listener: AlarmListener): void {
    this.#listeners.push(listener);
  }

  set(resource: Resource, raised: boolean): void {
    if (raised === this.isRaised(resource)) return;
    if (raised) this.#raised.add(resource);
    else this.#raised.delete(resource);
    const [oldest] = this.#raised;
    this.#cause = oldest && { gate: `${oldest}_alarm`, account: this.#account };
    for (const listener of this.#listeners) listener(resource, raised);
  }
}
