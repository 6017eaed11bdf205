import { expect, test } from "vitest";
import { CatalogReplica } from "../../src/groups/catalog/catalog-replica.ts";
import { bindQueue, declareExchange, declareQueue, deleteExchange, undo } from "../catalog/fixtures.ts";
import { Machine } from "../log/machine.ts";

const ADD_VHOST = { kind: "add-vhost", name: "/" };
const BIND = bindQueue("x", "q");
const DEFINITIONS = [ADD_VHOST, declareExchange("x", "fanout"), declareQueue("q"), BIND];

/** A leader, and a member that reaches it and hears nothing back until it catches up by a snapshot. */
async function leaderAndLaggard() {
  const machine = new Machine();
  const replicaOf = async (member, voters, onMachine, forward) => {
    const { log } = await onMachine.open();
    const context = {
      self: member,
      log,
      clock: onMachine.clock,
      random: onMachine.random,
      ticker: { set() {}, awakeCount: 1 },
      transport: {},
      damage: {},
      featureLevel: 1,
    };
    const events = { applied() {}, replaced() {}, elected() {}, forward };
    return new CatalogReplica(context, { member, boot: 1 }, voters, events);
  };
  const leader = await replicaOf("a", ["a"], machine);
  const forwarded = [];
  const laggard = await replicaOf("b", [], new Machine(), (_, proposals) => {
    forwarded.push(...proposals);
    leader.take(proposals);
  });
  const define = () => machine.finish(Promise.all(DEFINITIONS.map((command) => leader.propose(command))));
  const catchUp = async () => {
    forwarded.length = 0;
    laggard.restore(leader.snapshot());
    await machine.settle();
    for (const proposal of forwarded) laggard.apply(proposal);
  };
  await define();
  laggard.ledBy("a", leader.group.epoch);
  return { machine, leader, laggard, define, catchUp };
}

test.each([deleteExchange("x"), undo(BIND), { kind: "delete-vhost", name: "/" }])(
  "a $kind whose outcome a snapshot hides does not remove what has been made again since",
  async (command) => {
    const { machine, leader, laggard, define, catchUp } = await leaderAndLaggard();
    const outcome = laggard.propose(command);
    await machine.settle();
    expect(leader.catalog.preview(command)).toBeDefined();
    await define();

    await catchUp();
    expect(leader.catalog.preview(BIND)).toEqual({ createdQueues: [], deletedQueues: [] });
    expect((await outcome).refusal).toBeUndefined();
  },
);

test("a deletion that was refused behind a snapshot is not taken for done", async () => {
  const { machine, laggard, catchUp } = await leaderAndLaggard();
  const outcome = laggard.propose(deleteExchange("x", true));
  await machine.settle();
  await catchUp();
  expect((await outcome).refusal.message).toContain("in use");
});
