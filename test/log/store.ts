// The log's user in these tests: groups that put and drop bodies, stored the way queues store theirs.
import { placeOf } from "../../src/log/body.ts";
import { Compactor } from "../../src/log/compactor.ts";
import { RecordKind } from "../../src/log/format.ts";
import { bytesFor } from "./machine.ts";

export const GROUPS = [1, 2, 3];

const encode = (value) => Buffer.from(JSON.stringify(value));

class Group {
  bodies = new Map();
  /** The serial numbers of the changes, all of them, so that a lost or misplaced one shows. */
  serials = [];
  checkpointBytes = 64;
  #id;
  #log;

  constructor(id, log) {
    this.#id = id;
    this.#log = log;
  }

  checkpoint() {
    const bodies = [...this.bodies].map(([key, body]) => [key, placeOf(body)]);
    const bytes = encode({ serials: this.serials, bodies });
    this.checkpointBytes = bytes.length;
    this.#log.appendCheckpoint(this.#id, bytes);
  }

  async recover(replay) {
    const log = this.#log;
    const place = replay.checkpoints.groups.get(this.#id)?.checkpoint;
    if (!place) return this.checkpoint();
    const checkpoint = log.open(place);
    const { serials, bodies } = JSON.parse(await log.read([checkpoint]));
    log.release(checkpoint);
    this.serials = serials;
    for (const [key, place] of bodies) this.bodies.set(key, log.open(place));
    for (const { head, place } of replay.entriesOf(this.#id)) this.apply(JSON.parse(head), place && log.open(place));
  }

  async relocate(segments) {
    const moving = [...this.bodies].filter(([, { segment }]) => segments.has(segment));
    const found = await this.#log.read(moving.map(([, body]) => body));
    for (const [i, [key, body]] of moving.entries()) {
      if (!this.bodies.has(key)) continue;
      this.bodies.set(key, this.#log.appendBody(RecordKind.copy, this.#id, found[i]));
      this.#log.release(body);
    }
    if (moving.length > 0) this.checkpoint();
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
    store.machine = machine;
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
    const compactor = new Compactor(
      this.log,
      {
        groupOf: (id) => this.groups.get(id),
        bodyHolders: () => this.groups.values(),
      },
      this.machine,
    );
    compactor.start();
    return compactor;
  }

  put(group, sizeBytes) {
    const serial = this.#nextSerial();
    this.#change(group, { serial }, this.log.hold(group, bytesFor(serial, sizeBytes)));
    return serial;
  }

  drop(group, key) {
    this.#change(group, { serial: this.#nextSerial(), drops: key }, undefined);
  }

  /** Reads every live body from the disk, and returns the keys of those that are not what was put. */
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
