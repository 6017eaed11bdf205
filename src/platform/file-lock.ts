import { type FileHandle, open } from "node:fs/promises";
import { createRequire } from "node:module";

/** The native part of fs-native-extensions. It throws EAGAIN if another descriptor holds the lock. */
interface LockAddon {
  tryLock(fd: number, offset: number, length: number, isExclusive: boolean): void;
}

const WHOLE_FILE = 0;

/**
 * Opens a file, which it creates if need be, and takes the kernel's exclusive lock on it. The lock ends with the handle
 * or with the process, however that ends. Returns undefined if another holds it.
 */
export async function lockFile(path: string, mode: number): Promise<FileHandle | undefined> {
  const addon = loadAddon();
  // Windows locks no file that was opened only for appending.
  const file = await open(path, "a+", mode);
  try {
    addon.tryLock(file.fd, 0, WHOLE_FILE, true);
    return file;
  } catch (error) {
    await file.close();
    if ((error as NodeJS.ErrnoException).code === "EAGAIN") return undefined;
    throw error;
  }
}

/**
 * On Alpine the package's own loader looks for a build for musl, of which there is none. The Linux build serves there
 * too, since it needs nothing of glibc that musl lacks. package.json pins the version whose layout this relies on.
 */
function loadAddon(): LockAddon {
  const system = `${process.platform}-${process.arch}`;
  try {
    return createRequire(import.meta.url)(`fs-native-extensions/prebuilds/${system}/fs-native-extensions.node`);
  } catch (cause) {
    const [reason] = (cause as Error).message.split("\n");
    throw new Error(`the addon that locks it does not load on ${system} (${reason})`, { cause });
  }
}
