import { SILENCE_MS } from "../../src/peers/peer.ts";

/** Two of these do not fit in one append. */
const LARGE_BYTES = 140 * 1024;
const FIGURE_EIGHT_MS = 3000;

/** Makes trouble, move after move. Each move mends what it broke, at the latest when the run turns calm. */
export class Nemesis {
  /** Of the runs that are long enough. */
  static figureEightPercent = 15;
  /** Of the others, those that begin with the loss of a follower's copy. */
  static lostCopyPercent = 10;
  #world;

  constructor(world) {
    this.#world = world;
  }

  /** Resolves when all is mended. */
  async run() {
    const world = this.#world;
    const { random } = world;
    // Clients first get under way.
    await this.#pause(random.below(400));
    if (world.isSuccession) await this.#succession();
    else if (world.stormMs >= FIGURE_EIGHT_MS && random.percent(Nemesis.figureEightPercent)) await this.#figureEight();
    else if (random.percent(Nemesis.lostCopyPercent)) await this.#flipOnlyOtherCopy();
    const all = [
      () => this.#crash(this.#victim()),
      () => this.#blackOut(),
      () => this.#flipBit(),
      () => this.#flipOnlyOtherCopy(),
      () => this.#restart(),
      () => this.#freeze(this.#victim(), () => this.#aWhile()),
      () => this.#isolate(),
      () => this.#partition(),
      () => this.#dropLink(),
      () => this.#blackHole(),
      () => this.#slowLink(),
      () => this.#slowDisk(),
      () => this.#squeezeMemory(),
      () => this.#raiseAlarm(),
      () => this.#ambush("election"),
      () => this.#strandHolder(),
      () => this.#ambush("compaction"),
    ];
    // A run with few kinds of fault goes deeper into each than one with all of them.
    const moves = Array.from({ length: 2 + random.below(8) }, () => random.pick(all));
    const begun = random.percent(80) ? [this.#ambush("snapshot")] : [];
    while (!world.isCalm) {
      world.stir();
      await world.scheduler.sleep(random.below(random.pick([3, 30])));
      begun.push(random.pick(moves)());
      await this.#pause(random.below(random.pick([100, 1000, 2500])));
    }
    await Promise.all(begun);
  }

  /** A crash while the cluster is being founded. */
  async disturbFounding() {
    const { random, scheduler, machines } = this.#world;
    await scheduler.sleep(random.below(random.pick([40, 400])));
    await this.#crash(random.pick(machines));
  }

  #pause(delayMs) {
    return Promise.race([this.#world.scheduler.sleep(delayMs), this.#world.calm]);
  }

  /** From a blink to longer than any lease. */
  #aWhile() {
    const { random } = this.#world;
    return this.#pause(random.below(random.pick([50, 1000, 3000, 6000])));
  }

  /** More often than not, a leader. */
  #victim() {
    const { random, referee, machines } = this.#world;
    return referee.leaderOf(random.below(4)) ?? random.pick(machines);
  }

  #pair() {
    const { random, machines } = this.#world;
    const one = this.#victim();
    return [one.name, random.pick(machines.filter((other) => other !== one)).name];
  }

  #linksOf(host) {
    const { network, clientProcess } = this.#world;
    return network.socketsOf(host).filter(({ other }) => other.process !== clientProcess);
  }

  #routesOf({ name }) {
    return this.#world.machines.flatMap((other) => [
      [name, other.name],
      [other.name, name],
    ]);
  }

  async #crash(machine) {
    if (this.#world.random.percent(35)) machine.kill();
    else machine.cutPower();
    await this.#aWhile();
    machine.start();
  }

  async #blackOut() {
    const { machines, random } = this.#world;
    for (const machine of machines) machine.cutPower();
    await this.#pause(random.below(100));
    for (const machine of machines) machine.start();
  }

  /** One copy of an entry may be lost, but not the only one, as that of a classic queue is. */
  #mayDamage({ run, member }) {
    const { losesDisk, machines } = this.#world;
    if (losesDisk || !run?.hasLease || machines.some(({ isDamaged }) => isDamaged)) return false;
    const queues = [...run.node.broker.catalog.queues()];
    return !queues.some(({ type, durable, members }) => type === "classic" && durable && members.includes(member));
  }

  async #flipBit() {
    const machine = this.#victim();
    if (!this.#mayDamage(machine)) return;
    machine.damageDisk();
    await this.#aWhile();
    machine.start();
  }

  /** A leader commits with one follower and dies. That follower loses its last flush, and meets the one that lags. */
  async #flipOnlyOtherCopy() {
    const world = this.#world;
    const { machines, random, referee, workload, network } = world;
    const { id } = workload.queues[0].record;
    const leader = referee.leaderOf(id);
    const victim = random.pick(machines.filter((machine) => machine !== leader && this.#mayDamage(machine)));
    if (!leader || !victim) return;
    const laggards = machines.filter((machine) => machine !== leader && machine !== victim);
    const mend = network.cut(laggards.map(({ name }) => [leader.name, name]));
    world.stir();
    await Promise.race([world.next("commit", id), this.#pause(500)]);
    leader.cutPower();
    if (this.#mayDamage(victim)) victim.damageDisk();
    mend();
    victim.start();
    await this.#pause(SILENCE_MS + random.below(1000));
    leader.start();
  }

  async #restart() {
    const machine = this.#victim();
    const { run } = machine;
    void machine.stop();
    while (run?.isStopping && !run.isDead) await this.#world.scheduler.sleep(50);
    await this.#aWhile();
    machine.start();
  }

  async #freeze({ run }, wait) {
    if (!run) return;
    this.#world.count("freezes", run.host);
    run.freeze();
    await wait();
    this.#world.note(`${run.host} thaws`);
    run.thaw();
  }

  /** Keeps a node whose client holds a message away until about when others may have it. */
  async #strandHolder() {
    const { ledger, random } = this.#world;
    const holder = random.pick(ledger.holders);
    const wait = () => this.#pause(SILENCE_MS - 250 + random.below(1000));
    if (!holder) return;
    if (random.percent(50)) await this.#freeze(holder.run.machine, wait);
    else await this.#cut(this.#routesOf(holder.run.machine), wait);
  }

  /** The active consumer is away until another has taken over, and is back when the leader has to choose again. */
  async #succession() {
    const world = this.#world;
    const [queue] = world.workload.queues;
    await this.#pause(200);
    if (!queue.active) return;
    world.count("successions");
    await this.#freeze(queue.active.client.run.machine, async () => {
      await this.#pause(SILENCE_MS + world.random.below(SILENCE_MS + 500));
      world.stir();
      await this.#pause(300);
    });
    await this.#pause(1500);
    const leader = world.referee.leaderOf(queue.record.id);
    for (const socket of leader ? this.#linksOf(leader.name) : []) socket.reset();
  }

  /** Both ways, or only one. */
  #isolate() {
    const machine = this.#victim();
    const side = this.#world.random.below(4);
    return this.#cut(this.#routesOf(machine).filter((route) => side > 1 || route[side] === machine.name));
  }

  /** One pair of nodes, or any routes at all. */
  #partition() {
    const { random, machines } = this.#world;
    const [one, other] = this.#pair();
    const pair = [
      [one, other],
      [other, one],
    ];
    const any = () => machines.flatMap((machine) => this.#routesOf(machine)).filter(() => random.percent(20));
    return this.#cut(random.percent(50) ? pair.slice(random.below(2)) : any());
  }

  async #cut(routes, wait = () => this.#aWhile()) {
    const world = this.#world;
    const label = routes.map((route) => route.join(">")).join(" ");
    world.count("partitions", label);
    const mend = world.network.cut(routes, world.random.percent(50));
    await wait();
    world.note(`mended ${label}`);
    mend();
  }

  #dropLink() {
    const [one, other] = this.#pair();
    this.#world.count("linkDrops", `${one} ${other}`);
    for (const socket of this.#linksOf(one)) if (socket.remote.host === other) socket.reset();
  }

  /** One connection swallows all for good, while new ones work. */
  #blackHole() {
    const socket = this.#world.random.pick(this.#linksOf(this.#victim().name));
    if (!socket) return;
    this.#world.count("blackHoles", `${socket.local.host}>${socket.remote.host}`);
    socket.isBlackHole = true;
  }

  async #slowLink() {
    const { network, random } = this.#world;
    const pair = this.#pair();
    const route = network.route(...pair);
    route.extraDelayMs = random.below(random.pick([100, 1500]));
    this.#world.count("slowLinks", `${pair.join(">")} by ${route.extraDelayMs} ms`);
    await this.#aWhile();
    route.extraDelayMs = 0;
  }

  async #slowDisk() {
    const machine = this.#victim();
    machine.extraDiskDelayMs = this.#world.random.pick([50, 800]);
    this.#world.count("slowDisks", machine.name);
    await this.#aWhile();
    machine.extraDiskDelayMs = 0;
  }

  /** Costs each node its cache, so that bodies come from the disk. */
  #squeezeMemory() {
    this.#world.count("droppedCaches");
    for (const { run } of this.#world.machines) if (run) run.isShortOfMemory = true;
  }

  async #raiseAlarm() {
    const machine = this.#victim();
    this.#world.count("memoryShortages", machine.name);
    machine.isOutOfMemory = true;
    await this.#aWhile();
    machine.isOutOfMemory = false;
  }

  /** Crashes whoever next does a delicate thing, while it does. */
  async #ambush(moment) {
    const world = this.#world;
    const machine = await world.next(moment);
    if (!machine) return;
    await world.scheduler.sleep((world.random.below(100) / 25) * world.diskDelayMs);
    await this.#crash(machine);
  }

  /**
   * Figure 8 of the Raft paper. Two leaders in turn are cut off with entries that nobody else has. The first returns,
   * spreads its old entries over a slow link, and is cut off again at its first commit, just as the second returns.
   */
  async #figureEight() {
    const world = this.#world;
    const { network, workload, machines, scheduler } = world;
    const [queue] = workload.queues;
    const { id } = queue.record;
    const banish = (machine) => {
      for (const socket of machine ? this.#linksOf(machine.name) : []) socket.reset();
      return network.cut(machine ? this.#routesOf(machine) : [], true);
    };
    const first = world.referee.leaderOf(id);
    const publisher = first && (await workload.publisherOn(first, queue));
    if (!publisher) return;
    world.count("figureEights");
    const unmute = network.cut(this.#routesOf(first));
    if (!publisher.client.closed) publisher.publish([LARGE_BYTES, LARGE_BYTES]);
    await scheduler.sleep(100);
    const recallFirst = banish(first);
    unmute();

    const recallSecond = banish(await world.next("election", id));
    const routes = machines.map(({ name }) => network.route(first.name, name));
    const { bytesPerMs } = routes[0];
    for (const route of routes) route.bytesPerMs = 1000;
    recallFirst();

    const recallThird = banish(await world.next("commit", id));
    for (const route of routes) route.bytesPerMs = bytesPerMs;
    recallSecond();
    await world.next("election", id);
    recallThird();
  }
}
