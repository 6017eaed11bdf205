import { constants } from "node:os";

/** Resolves at the first SIGTERM or SIGINT. A second one ends the process, with the status that a shell gives it. */
export function stopSignal(): Promise<NodeJS.Signals> {
  return new Promise((resolve) => {
    let stopping = false;
    const onSignal = (signal: NodeJS.Signals): void => {
      if (stopping) process.exit(128 + constants.signals[signal]);
      stopping = true;
      resolve(signal);
    };
    process.on("SIGTERM", onSignal).on("SIGINT", onSignal);
  });
}

/** Catches SIGHUP from now on. Returns a function that sets its handler, and calls it at once if a signal has come. */
export function reloadSignal(): (handler: () => void) => void {
  let hasCome = false;
  let handle = (): void => {
    hasCome = true;
  };
  process.on("SIGHUP", () => handle());
  return (handler) => {
    handle = handler;
    if (hasCome) handler();
  };
}
