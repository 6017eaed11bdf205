import { onTestFinished } from "vitest";
import { nodeNetwork } from "../../src/platform/network/node-network.ts";
import { SECRET } from "../support/cluster.ts";
import { Arrivals } from "../support/waiting.ts";

export async function listenSecure(secrets = () => [SECRET]) {
  const [accepted, refused] = [new Arrivals(), new Arrivals()];
  const server = await nodeNetwork.listenSecure({ host: "127.0.0.1", port: 0 }, secrets, accepted.add, refused.add);
  onTestFinished(() => {
    server.close();
    for (const socket of accepted.items) socket.destroy();
  });
  return { address: server.address, accepted, refused };
}

export async function socketPair() {
  const { address, accepted } = await listenSecure();
  const dialled = await nodeNetwork.connectSecure(address, SECRET);
  onTestFinished(() => dialled.destroy());
  return [dialled, ...(await accepted.atLeast(1))];
}
