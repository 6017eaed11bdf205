import { type DestinationStream, destination } from "pino";

/** Records that stdout refuses are kept for another try, up to this much. Further ones are dropped. */
const BACKLOG_MAX_BYTES = 1024 * 1024;
const RETRY_PAUSE_MS = 100;
const EXIT_TIMEOUT_MS = 2000;

export type LogStream = typeof process.stdout | typeof process.stderr;

/**
 * Stdout or stderr, which never holds up the broker. A record is written at once if there is room, so it is out before a crash.
 * Asynchronous writes would not do: one that hangs takes a thread from the disk, and keeps the process from ending.
 */
export function logOutlet(stream: LogStream): DestinationStream {
  // Makes writes non-blocking. Node does so by itself for a pipe, but not for a terminal. A file has no handle.
  (stream as { _handle?: { setBlocking(blocks: boolean): void } })._handle?.setBlocking(false);
  let waitsUntilMs = 0;
  const retryEAGAIN = (): boolean => performance.now() < waitsUntilMs;
  const outlet = destination({ fd: stream.fd, sync: true, maxLength: BACKLOG_MAX_BYTES, retryEAGAIN });
  const flush = (): void => void outlet.write("");
  const retry = setTimeout(flush, RETRY_PAUSE_MS).unref();
  // A full disk under the log must not stop the broker either: its consumers may be what frees the space.
  outlet.on("error", () => retry.refresh());
  process.on("exit", () => {
    waitsUntilMs = performance.now() + EXIT_TIMEOUT_MS;
    flush();
  });
  // Hides the stream's `flushSync`, in which pino would wait for ever after a fatal record if stdout is stuck.
  return { write: (record: string): void => void outlet.write(record) };
}
