// The log's user in these tests: groups that put and drop bodies, stored the way queues store theirs.
import { Compactor } from "../../src/log/compactor.ts";
import { bytesFor } from "./machine.ts";

export const GROUPS = [1, 2, 3];

const encode = (value) => Buffer.from(JSON.stringify(value));

class Group {
  bodies = new Map();
  /** The serial numbers of the changes, all of them, so that a lost or misplaced one shows. */
  serials = [];
  snapshotSegment = 0;
  snapshotBytes = 64;
  #id;
  #log;

  constructor(id, log) {
    this.#id = id;
    this.#log = log;
  }

  checkpoint() {
    const bodies = [...this.bodies].map(([key, { id, sizeBytes }]) => [key, id, sizeBytes]);
    const bytes = encode({ serials: this.serials, bodies });
    this.snapshotBytes = bytes.length;
    this.snapshotSegment = this.#log.appendSnapshot(this.#id, bytes).number;
  }

  async recover(replay) {
    const stored = replay.groups.get(this.#id);
    if (!stored) return this.checkpoint();
    const [bytes] = await this.#log.read([stored.snapshot]);
    const { serials, bodies } = JSON.parse(bytes);
    this.serials = serials;
    this.snapshotSegment = stored.snapshot.segment.number;
    for (const [key, id, sizeBytes] of bodies) this.bodies.set(key, replay.body(id, sizeBytes));
    for (const { head, body } of stored.entries) this.apply(JSON.parse(head), body);
    for (const body of this.bodies.values()) this.#log.retain(body);
  }

  apply({ serial, drops }, body) {
    this.serials.push(serial);
    if (body) return void this.bodies.set(serial, body);
    this.#log.release(this.bodies.get(drops));
    this.bodies.delete(drops);
  }
}

export class Store {
  static async start(machine) {
    const { log, replay } = await machine.start();
    const store = new Store(log);
    for (const group of store.groups.values()) await group.recover(replay);
    return store;
  }

  static open(machine) {
    return machine.finish(Store.start(machine));
  }

  constructor(log) {
    this.log = log;
    this.groups = new Map(GROUPS.map((id) => [id, new Group(id, log)]));
  }

  /** The serial numbers of all changes, in order. They count from 0. */
  get serials() {
    return [...this.groups.values()].flatMap((group) => group.serials).sort((a, b) => a - b);
  }

  /** Every live body, under the serial number of the change that put it. */
  get bodies() {
    return new Map([...this.groups.values()].flatMap((group) => [...group.bodies]));
  }

  startCompactor() {
    const compactor = new Compactor(this.log, (id) => this.groups.get(id));
    compactor.start();
    return compactor;
  }

  put(group, sizeBytes) {
    const serial = this.#nextSerial();
    this.#change(group, { serial }, this.log.hold(bytesFor(serial, sizeBytes)));
    return serial;
  }

  drop(group, key) {
    this.#change(group, { serial: this.#nextSerial(), drops: key }, undefined);
  }

  /** Reads every live body from the disk, and answers the keys of those that are not what was put. */
  async wrongBodies() {
    const bodies = [...this.bodies];
    const found = await this.log.read(bodies.map(([, body]) => body));
    return bodies.filter(([key, body], i) => !found[i].equals(bytesFor(key, body.sizeBytes))).map(([key]) => key);
  }

  #nextSerial() {
    return [...this.groups.values()].reduce((count, group) => count + group.serials.length, 0);
  }

  #change(group, change, body) {
    this.log.appendEntry(group, encode(change), body);
    this.groups.get(group).apply(change, body);
  }
}
