import { defineConfig } from "vitest/config";

export default defineConfig({
  // Many tests wait for a disk or a process, so there are more workers than a small machine has cores.
  test: { include: ["test/**/*.test.ts"], maxWorkers: 3, testTimeout: 60_000, hookTimeout: 60_000 },
});
