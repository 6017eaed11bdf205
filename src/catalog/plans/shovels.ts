import { isDeepStrictEqual } from "node:util";
import type { DeleteShovel, PutShovel, StartShovel } from "../commands.ts";
import { checkName } from "../names.ts";
import { type CommandOutcome, type CommandPlan, DONE } from "../outcome.ts";
import type { ShovelRecord } from "../records.ts";
import type { CatalogState } from "../state.ts";

/** The proposer has checked the value. A shovel whose value is the same goes on undisturbed. */
export function planPutShovel(state: CatalogState, { vhost, name, value }: PutShovel): CommandPlan {
  const { shovels } = state.requireVhost(vhost);
  const current = shovels.get(name);
  checkName("shovel", name);
  if (isDeepStrictEqual(value, current?.value)) return DONE;
  const record = { ...current, vhost, name, value, run: state.version };
  shovels.checkRoomFor(record);
  return () => beginRun(state, record);
}

/** It asks for no room, since a catalog that is full must not keep a shovel from being taken over. */
export function planStartShovel(state: CatalogState, { vhost, name, member, run }: StartShovel): CommandPlan {
  const current = state.vhosts.get(vhost)?.shovels.get(name);
  if (!current || (run ?? current.run) !== current.run) return DONE;
  return () => beginRun(state, member === undefined ? current : { ...current, member });
}

export function planDeleteShovel(state: CatalogState, { vhost, name, run }: DeleteShovel): CommandPlan {
  const shovels = state.vhosts.get(vhost)?.shovels;
  return shovels && (run === undefined || run === shovels.get(name)?.run) ? shovels.planDelete(name, DONE) : DONE;
}

function beginRun(state: CatalogState, record: ShovelRecord): CommandOutcome {
  state.requireVhost(record.vhost).shovels.put({ ...record, run: state.version });
  return DONE;
}
