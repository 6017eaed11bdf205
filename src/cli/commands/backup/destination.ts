// Where `weir backup` writes.
import { randomBytes } from "node:crypto";
import { rmSync } from "node:fs";
import { open, realpath, rename, stat } from "node:fs/promises";
import { dirname } from "node:path";
import { SteppedWriter } from "../../../backup/file/writer.ts";
import { syncDirectory } from "../../../platform/disk.ts";
import { cannot, OperatorError } from "../../../platform/operator-error.ts";
import { stopSignal } from "../../signals.ts";
import { tell } from "../../terminal.ts";

/** A backup holds password hashes and messages. */
const OWNER_ONLY = 0o600;

export interface BackupDestination {
  write(bytes: Buffer): Promise<void>;
  /** To be called once the whole backup has been written and checked. */
  finish(): Promise<void>;
}

export async function openDestination(path: string): Promise<BackupDestination> {
  const failed = cannot(`write ${path === "-" ? "to stdout" : path}`);
  const { write, finish } = path === "-" ? standardOutput() : await openPath(path).catch(failed);
  return { write: (bytes) => write(bytes).catch(failed), finish: () => finish().catch(failed) };
}

function standardOutput(): BackupDestination {
  const { stdout } = process;
  if (stdout.isTTY) throw new OperatorError("a backup is not for a terminal: name a file, or pipe it to a program");
  // The callback of the write reports it.
  stdout.on("error", () => {});
  return {
    write: (bytes) =>
      new Promise((resolve, reject) => stdout.write(bytes, (error) => (error ? reject(error) : resolve()))),
    finish: async () => {},
  };
}

async function openPath(path: string): Promise<BackupDestination> {
  const existing = await stat(path).catch(() => undefined);
  if (!existing || existing.isFile()) return openReplacement(existing ? await realpath(path) : path);
  // A rename would replace the named pipe or the device itself.
  const device = await open(path, "w");
  return { write: (bytes) => device.writeFile(bytes), finish: () => device.close() };
}

/** Writes beside `path`, which keeps what it has until the new backup is whole and durable. */
async function openReplacement(path: string): Promise<BackupDestination> {
  const partial = `${path}.${randomBytes(4).toString("hex")}.partial`;
  void stopSignal().then((signal) => {
    tell(`the backup was interrupted by ${signal}`);
    process.exit(1);
  });
  const file = await open(partial, "wx", OWNER_ONLY);
  process.on("exit", () => rmSync(partial, { force: true }));
  const writer = new SteppedWriter(file);
  return {
    write: (bytes) => writer.write(bytes),
    async finish(): Promise<void> {
      await writer.finish();
      await file.close();
      await rename(partial, path);
      await syncDirectory(dirname(path));
    },
  };
}
