// The host's side of a broker. The broker runs in a worker thread, where it has a heap, timers and uncaught errors of its
// own: the host's memory raises no alarm, fake timers do not stop it, and a fault ends only that thread.
import { fileURLToPath } from "node:url";
import { Worker } from "node:worker_threads";
import type { NodeUrls } from "../daemon/ephemeral.ts";
import {
  type BrokerControls,
  type Launch,
  STOPPED,
  type ThreadLogRecord,
  type ThreadMessage,
  type ThreadRequest,
} from "./messages.ts";

const ENTRY: string = fileURLToPath(new URL("bundle/main.js", import.meta.url));

/**
 * The threads of stopped brokers, until they report that they are idle. Loading the code is most of a start, so a suite
 * that starts a broker for each test pays for that only once. They do not keep the process alive.
 */
const spareWorkers = new Set<Worker>();

interface PendingRequest {
  resolve(result: unknown): void;
  reject(error: Error): void;
}

export class BrokerThread {
  readonly failed: Promise<Error>;
  readonly #worker: Worker = takeWorker();
  readonly #pending = new Map<number, PendingRequest>();
  #lastId = 0;
  #fault: Error | undefined;
  #stopped: Promise<void> | undefined;

  constructor(onLog: ((record: ThreadLogRecord) => void) | undefined) {
    let cause: Error | undefined;
    this.#worker.on("error", (error: Error) => {
      cause = error;
    });
    this.#worker.on("message", (message: ThreadMessage) => {
      if (message.kind === "log") onLog?.(message.record);
      else if (message.kind !== "idle") this.#settle(message);
    });
    // Only at its exit has the thread let go of its ports and its data directory.
    this.failed = new Promise((resolve) => {
      this.#worker.on("exit", () => {
        this.#fault = new Error(`the broker has failed: ${cause?.message ?? "its thread has ended"}`, { cause });
        resolve(this.#fault);
        for (const { reject } of this.#pending.values()) reject(this.#fault);
      });
    });
  }

  async start(launch: Launch): Promise<NodeUrls[]> {
    try {
      return (await this.#request({ method: "start", argument: launch })) as NodeUrls[];
    } catch (error) {
      if (!this.#fault) spare(this.#worker);
      throw error;
    }
  }

  async call(method: Exclude<keyof BrokerControls, "stop">, argument?: unknown): Promise<void> {
    if (this.#stopped) throw this.#fault ?? new Error(STOPPED);
    await this.#request({ method, argument });
  }

  stop(): Promise<void> {
    this.#stopped ??= this.#request({ method: "stop", argument: undefined }).then(() => spare(this.#worker));
    return this.#stopped;
  }

  #request(request: ThreadRequest): Promise<unknown> {
    return new Promise((resolve, reject) => {
      if (this.#fault) throw this.#fault;
      const id = ++this.#lastId;
      this.#worker.postMessage({ id, ...request });
      this.#pending.set(id, { resolve, reject });
    });
  }

  #settle(reply: Extract<ThreadMessage, { id: number }>): void {
    const pending = this.#pending.get(reply.id);
    this.#pending.delete(reply.id);
    if (reply.kind === "done") pending?.resolve(reply.result);
    else pending?.reject(new Error(reply.reason));
  }
}

function takeWorker(): Worker {
  const [worker] = spareWorkers;
  if (!worker) return newWorker();
  spareWorkers.delete(worker);
  forgetListeners(worker).ref();
  return worker;
}

/** The thread is only told of the host's flags. If it started with them, the host's loaders and agents would run in it. */
function newWorker(): Worker {
  const workerData = [process.env.NODE_OPTIONS, ...process.execArgv].join(" ");
  return new Worker(ENTRY, { name: "weir", execArgv: [], env: { ...process.env, NODE_OPTIONS: "" }, workerData });
}

function spare(worker: Worker): void {
  const retire = (): void => {
    spareWorkers.delete(worker);
    void worker.terminate();
  };
  forgetListeners(worker).on("error", retire).on("message", retire).unref();
  spareWorkers.add(worker);
}

/** Event by event, since a worker has listeners of its own on others. */
function forgetListeners(worker: Worker): Worker {
  return worker.removeAllListeners("message").removeAllListeners("error").removeAllListeners("exit");
}
