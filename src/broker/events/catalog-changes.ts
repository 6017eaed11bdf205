import type { Command } from "../../catalog/commands.ts";
import type { Groups } from "../../groups/groups.ts";
import { type CommandEvent, eventOf } from "./command-events.ts";
import type { Actor } from "./event.ts";
import type { EventRecorder } from "./event-recorder.ts";

/** Changes the catalog on somebody's behalf, and records who that was. */
export class CatalogChanges {
  readonly #groups: Groups;
  readonly #events: EventRecorder;

  constructor(groups: Groups, events: EventRecorder) {
    this.#groups = groups;
    this.#events = events;
  }

  /** As `Groups.change`. A command that is refused or changes nothing leaves no event. `by` is undefined for the broker. */
  async apply(command: Command, by: Actor | undefined): Promise<void> {
    const parts = command.kind === "batch" ? command.commands : [command];
    const events = parts.flatMap((part) => this.#eventIfChanging(part) ?? []);
    const { deletedQueues } = await this.#groups.change(command);
    for (const { type, ...facts } of events) this.#events.record(type, { ...facts, by });
    if (command.kind !== "forget-node") return;
    for (const queue of deletedQueues) {
      const details = { reason: "its node was forgotten" };
      this.#events.record("queue.deleted", {
        by,
        vhost: queue.vhost,
        subject: queue.name,
        details,
        isRoutine: !queue.durable,
      });
    }
  }

  #eventIfChanging(command: Command): CommandEvent | undefined {
    const { catalog } = this.#groups;
    const event = eventOf(catalog, command);
    const preview = event && catalog.preview(command);
    // A part of a batch that is refused by itself may build on an earlier part. If not, the whole batch is refused.
    return preview && !preview.refusal ? undefined : event;
  }
}
