import { isIPv6 } from "node:net";
import { type Daemon, startDaemon } from "../daemon/daemon.ts";
import { OperatorError } from "../platform/operator-error.ts";
import type { Settings } from "../settings/schema.ts";
import { createLogger } from "./logger.ts";

/** Runs a node until the signal has stopped it. After a fatal fault it throws at once, and stops nothing. */
export async function runNode(settings: Settings, stopSignal: Promise<NodeJS.Signals>): Promise<void> {
  const logger = createLogger(settings);
  const daemon = await startDaemon(settings, logger);
  const { amqp, management, metrics } = daemon.addresses;
  logger.info(
    { amqp: url("amqp", amqp), management: url("http", management), metrics: `${url("http", metrics)}/metrics` },
    "listening",
  );

  const stopped = stopSignal.then((signal) => {
    logger.info({ signal }, "stopping");
    return daemon.stop();
  });
  const fault = await Promise.race([daemon.failed, stopped]);
  if (fault) {
    logger.fatal({ err: fault }, "fatal fault");
    throw new OperatorError(`fatal fault: ${fault.message}`, { cause: fault });
  }
  logger.info("stopped");
}

function url(scheme: string, { host, port }: Daemon["addresses"]["amqp"]): string {
  return `${scheme}://${isIPv6(host) ? `[${host}]` : host}:${port}`;
}
