declare module "fs-native-extensions" {
  /** Takes an exclusive lock, which ends with the descriptor or the process. False if another holds it. */
  export function tryLock(fd: number): boolean;
}
