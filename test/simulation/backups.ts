import { BackupEnded } from "../../src/backup/backups.ts";
import { checkBackup } from "../../src/backup/file/check.ts";
import { salvage } from "../../src/repair/salvage.ts";
import { idsIn } from "./ledger.ts";

const PATIENCE_MS = 1000;

/** Backs up any node that serves, again and again through the storm, and reads each backup as a restore would. */
export async function takeBackups(world) {
  const { random, scheduler } = world;
  while (!world.isCalm) {
    const { run } = random.pick(world.machines);
    // A node that dies meanwhile never ends its backup.
    if (run.hasLease) await Promise.race([takeBackup(world, run), scheduler.sleep(PATIENCE_MS)]);
    await scheduler.sleep(random.below(200));
  }
}

async function takeBackup(world, run) {
  const owedBefore = new Set(world.ledger.owed);
  const pieces = [];
  await new Promise((resolve) => run.soon(resolve));
  try {
    await run.node.backups.send({
      allowsLag: true,
      gone: new Promise(() => {}),
      begin() {},
      write(bytes) {
        pieces.push(Buffer.from(bytes));
        return new Promise((resolve) => run.after(world.random.below(20), resolve));
      },
    });
  } catch (error) {
    if (error instanceof BackupEnded) return;
    throw error;
  }
  const isStillInItsQueue = ({ isRefused, letter, moved }) => !isRefused && !letter?.deaths.size && !moved?.hasEntered;
  // A backup may hold a removal that no member has applied yet, and that the ledger therefore does not know of.
  const mayBeDropped = (message) =>
    !message.letter && message.queue.deathsOpenTo(message, world.clientProcess.wallMs()).length > 0;
  const owed = world.ledger.owed.filter((it) => owedBefore.has(it) && isStillInItsQueue(it) && !mayBeDropped(it));
  const promised = await promisedQueuesIn(Buffer.concat(pieces));
  world.count("backups", run.host);
  for (const { id, queue } of owed.filter(({ queue }) => promised.has(queue.record.id))) {
    world.count("backedUpMessages");
    const detail = `that of ${run.host} lacks message ${id} of ${queue.name}`;
    world.demand(promised.get(queue.record.id).has(id), "a backup has what was confirmed", detail);
  }
}

/** The messages of each queue that the backup names as neither missing nor lagging, by the queue's id. */
async function promisedQueuesIn(bytes) {
  async function* source() {
    yield bytes;
  }
  const { summary, extents } = await checkBackup(source(), { name: "the backup" });
  const fileOf = (name) => bytes.subarray(extents.get(name).offset).subarray(0, extents.get(name).size);
  const directory = {
    path: "the backup",
    list: async () => [...extents.keys()],
    sizeOf: async (name) => fileOf(name).length,
    read: async (name, position, length) => fileOf(name).subarray(position, position + length),
  };
  const { queues } = await salvage(directory, { vhost: "/" }, 0, { seeksUnclaimed: false });
  const excused = new Set([...summary.missing, ...summary.lagging].map(({ id }) => id));
  const promised = new Map();
  for (const queue of queues.filter(({ record }) => !excused.has(record.id))) {
    const found = new Set();
    promised.set(queue.record.id, found);
    for await (const batches of queue.batches()) {
      for (const { record, body } of batches) {
        for (const [i, id] of idsIn(await queue.oldLog.readOne(body)).entries()) {
          if (queue.ids.countIn(record.firstId + i, record.firstId + i + 1) > 0) found.add(id);
        }
      }
    }
  }
  return promised;
}
