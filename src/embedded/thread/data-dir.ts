import { existsSync } from "node:fs";
import { join } from "node:path";
import { OperatorError } from "../../platform/operator-error.ts";
import { refuseRabbitmqData } from "../../platform/rabbitmq-data.ts";

/** A single node has its files in the directory, and a cluster in folders of it. Either would start empty on the other's. */
export function checkDataDir(path: string, nodeCount: number): void {
  refuseRabbitmqData(path);
  const [hasSingle, hasCluster] = ["lock", "n1/lock"].map((name) => existsSync(join(path, name)));
  if (hasSingle === hasCluster || hasSingle === (nodeCount === 1)) return;
  const owner = hasSingle ? "a single node" : "a cluster";
  throw new OperatorError(`${path} has the data of ${owner}: give the same nodes as before, or another dataDir`);
}
