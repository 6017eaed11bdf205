// The memory watermark and the disk limit of running nodes. A restart brings back those of the settings.

import type { FastifyInstance } from "fastify";
import { z } from "zod";
import type { Actor } from "../../../broker/events/event.ts";
import { settingsSchema } from "../../../settings/schema.ts";
import { NodeQuery } from "../../node-query.ts";
import type { AlarmLimits, NodeView } from "../../node-view.ts";
import { HttpError, parse } from "../errors.ts";

export interface LimitsBody {
  readonly name: string;
  readonly mem_limit: number;
  readonly disk_free_limit: number;
}

const asSetting = (key: keyof AlarmLimits): z.ZodType<number | undefined> =>
  z.preprocess(String, settingsSchema.shape[key].unwrap()).optional();

const limitsShape = z
  .strictObject({
    "vm_memory_high_watermark.relative": asSetting("vm_memory_high_watermark.relative"),
    "vm_memory_high_watermark.absolute": asSetting("vm_memory_high_watermark.absolute"),
    "disk_free_limit.absolute": asSetting("disk_free_limit.absolute"),
  })
  .refine((given) => Object.keys(given).length > 0, "it names no limit");

export function addLimitRoutes(api: FastifyInstance, node: NodeView): void {
  const { broker, context, memory, disk } = node;
  const query = new NodeQuery(
    node,
    "set-limits",
    async ({ by, ...limits }: AlarmLimits & { by: Actor }): Promise<LimitsBody> => {
      await node.setLimits(limits, by);
      return { name: context.settings.node_name, mem_limit: memory.limitBytes, disk_free_limit: disk.limitBytes };
    },
  );

  api.put("/node-limits", ({ requester, body }) => query.askAll({ ...parse(limitsShape, body), by: requester.actor }));
  api.put("/node-limits/:node", async ({ requester, body }) => {
    const { name, member } = broker.nodes.named(requester.param("node"));
    const answer = await query.ask(member, { ...parse(limitsShape, body), by: requester.actor });
    if (!answer) throw new HttpError(503, `node '${name}' does not answer`);
    return [answer];
  });
}
