import { spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { mkdtempSync, readdirSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";
import { SHORT_RUN_FLAGS } from "./v8-flags.ts";

export const BIN = fileURLToPath(new URL("../../bin/weir.js", import.meta.url));

/** A real `weir` process, which ends with the test. Its output is kept as Latin-1, one character a byte. */
export class Weir {
  stdout = "";
  stderr = "";
  #changes = new EventEmitter();
  #ended = false;

  constructor(args, { env = {}, nodeArgs = [], stdout = "pipe", maxOpenFiles, bin = BIN } = {}) {
    const limited = maxOpenFiles ? ["/bin/sh", "-c", `ulimit -n ${maxOpenFiles} && exec "$@"`, "sh"] : [];
    const [command, ...words] = [...limited, process.execPath, ...SHORT_RUN_FLAGS, ...nodeArgs, bin, ...args];
    this.child = spawn(command, words, { env, stdio: ["pipe", stdout, "pipe"] });
    // A command that fails does not read the rest of its input.
    this.child.stdin.on("error", () => {});
    for (const name of ["stdout", "stderr"]) {
      this.child[name]?.setEncoding("latin1").on("data", (text) => {
        this[name] += text;
        this.#changes.emit("change");
      });
    }
    this.exited = once(this.child, "close").then(([status]) => {
      this.#ended = true;
      this.#changes.emit("change");
      return { status, stdout: this.stdout, stderr: this.stderr };
    });
    onTestFinished(() => this.kill("SIGKILL").then(() => {}));
  }

  async waitFor(stream, pattern) {
    while (!pattern.test(this[stream])) {
      if (this.#ended) throw new Error(`weir ended without writing ${pattern}:\n${this.stderr}`);
      await once(this.#changes, "change");
    }
    return pattern.exec(this[stream])[0];
  }

  kill(signal) {
    this.child.kill(signal);
    return this.exited;
  }
}

export function temporaryDirectory() {
  const directory = mkdtempSync(join(tmpdir(), "weir-test-"));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

export function bytesIn({ dataDir }) {
  const sizes = readdirSync(dataDir).map((name) => statSync(join(dataDir, name), { throwIfNoEntry: false })?.size ?? 0);
  return sizes.reduce((total, size) => total + size, 0);
}

export function serveArgs(dataDir = temporaryDirectory()) {
  return ["serve", "--data-dir", dataDir, "--amqp-port", "0", "--management-port", "0", "--metrics-port", "0"];
}
