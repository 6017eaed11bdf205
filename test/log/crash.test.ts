import { expect, test } from "vitest";
import { cases } from "../support/effort.ts";
import { bytesFor, DATA, forSeeds, Machine, segmentPath } from "./machine.ts";
import { GROUPS, Store } from "./store.ts";

const LIVES = 6;

/** Works a store at random, ends it at any moment, and holds each restart to the changes that it was told are synced. */
class Storm {
  history = [];
  syncedCount = 0;
  interruptedRecoveries = 0;
  copies = 0;

  constructor(seed) {
    this.machine = new Machine(seed, { segmentBytes: 6000 });
    this.random = this.machine.random;
  }

  async run() {
    for (let life = 0; life < LIVES; life++) {
      await this.#live(await this.#restart());
      this.#end();
    }
    await this.#restart();
    return this;
  }

  #end() {
    const { machine } = this;
    expect(machine.failures.splice(0).filter(({ code }) => code !== "EIO")).toEqual([]);
    machine.disk.failSyncs(0);
    if (this.random.percent(70)) machine.crash();
    else machine.kill();
  }

  async #restart() {
    const { machine, random } = this;
    while (random.percent(40)) {
      if (!(await machine.finish(Store.start(machine), random.below(30)))) this.interruptedRecoveries++;
      this.#end();
    }
    const store = await Store.open(machine);
    const count = store.serials.length;
    expect(count, "changes recovered").toBeGreaterThanOrEqual(this.syncedCount);
    // A node acts on all that it recovers, so that must last as well.
    this.syncedCount = count;
    this.history = this.history.slice(0, count);
    for (const [id, group] of store.groups) {
      const changes = this.history.filter((change) => change.group === id);
      const dropped = new Set(changes.map(({ drops }) => drops));
      const live = changes.filter(({ serial, drops }) => drops === undefined && !dropped.has(serial));
      expect(group.serials).toEqual(changes.map(({ serial }) => serial));
      expect([...group.bodies].map(([key, body]) => [key, body.sizeBytes])).toEqual(
        live.map(({ serial, sizeBytes }) => [serial, sizeBytes]),
      );
    }
    expect(await machine.finish(store.wrongBodies())).toEqual([]);
    return store;
  }

  async #live(store) {
    const { machine, random } = this;
    const compactor = store.startCompactor();
    const appendBody = store.log.appendBody.bind(store.log);
    store.log.appendBody = (...copy) => {
      this.copies++;
      return appendBody(...copy);
    };
    for (let left = random.below(400); left > 0; left--) {
      if (random.percent(25)) this.#act(store, compactor);
      else await machine.step();
    }
    if (random.percent(15)) {
      machine.disk.failSyncs(1);
      this.#act(store, compactor);
      await machine.settle();
    } else if (random.percent(25)) {
      const stopped = compactor.stop().then(() => store.log.close());
      await machine.finish(stopped, random.below(40));
    }
  }

  #act(store, compactor) {
    const { random, history } = this;
    const group = random.pick(GROUPS);
    const [serial, key] = [history.length, random.pick([...store.groups.get(group).bodies.keys()])];
    const dice = random.below(100);
    if (dice < 40 || key === undefined) {
      const sizeBytes = random.below(random.pick([2, 300, 3000, 3000]));
      store.put(group, sizeBytes);
      history.push({ serial, group, sizeBytes });
    } else if (dice < 78) {
      store.drop(group, key);
      history.push({ serial, group, drops: key });
    } else if (dice < 82) store.groups.get(group).checkpoint();
    else if (dice < 90) compactor.poke(random.percent(70));
    else if (dice < 94) store.log.cache.clear();
    else this.#read(store, key);
    const count = history.length;
    store.log.whenSynced(() => {
      this.syncedCount = Math.max(this.syncedCount, count);
    });
  }

  #read(store, key) {
    const body = store.bodies.get(key);
    store.log.load([body], () => {
      if (body.holderCount > 0) expect(body.bytes.equals(bytesFor(key, body.sizeBytes))).toBe(true);
    });
  }
}

test("what was reported synced is recovered, in order and intact, wherever a crash falls", async () => {
  await forSeeds(cases(150), (seed) => new Storm(seed).run());
});

test("the storms reach torn writes, interrupted recoveries, rolls and compaction", async () => {
  const storms = [];
  for (let seed = 1; seed <= 15; seed++) storms.push(await new Storm(seed).run());
  const total = (count) => storms.reduce((sum, storm) => sum + count(storm), 0);

  expect(total(({ machine }) => machine.warnings.length)).toBeGreaterThan(5);
  expect(total((storm) => storm.interruptedRecoveries)).toBeGreaterThan(15);
  expect(total(({ machine }) => machine.disk.counts.remove ?? 0)).toBeGreaterThan(100);
  expect(total((storm) => storm.copies)).toBeGreaterThan(30);
  expect(total((storm) => storm.syncedCount)).toBeGreaterThan(1000);
});

test("a seed always leaves the same bytes", async () => {
  const bytesLeft = async () => {
    const { disk } = (await new Storm(7).run()).machine;
    return disk.files(DATA).map((path) => [path, disk.contents(path).toString("hex")]);
  };
  expect(await bytesLeft()).toEqual(await bytesLeft());
});

test("the storms catch a disk that only pretends to sync", async () => {
  const runAll = async () => {
    for (let seed = 1; seed <= 10; seed++) {
      const storm = new Storm(seed);
      const { disk } = storm.machine;
      const lock = disk.lock.bind(disk);
      disk.lock = async (path) => ({ ...(await lock(path)), sync: async () => {} });
      await storm.run();
    }
  };
  await expect(runAll()).rejects.toThrow(/is missing|changes recovered/);
});

test("a flush whose sync failed, and that a restart found in the page cache, survives a power cut", async () => {
  const machine = new Machine();
  const first = await Store.open(machine);
  await machine.settle();
  first.put(1, 2000);
  machine.disk.failSyncs(1);
  await machine.settle();
  machine.kill();
  expect((await Store.open(machine)).serials).toEqual([0]);
  await machine.settle();
  machine.crash();

  const store = await Store.open(machine);
  expect(store.bodies.get(0).segment.number).toBe(1);
  expect(await machine.finish(store.wrongBodies())).toEqual([]);
  expect(machine.disk.contents(segmentPath(1)).includes(bytesFor(0, 2000))).toBe(true);
});
