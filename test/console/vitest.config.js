import { defineConfig } from "vitest/config";
import root from "../../vitest.config.js";

// These need Chromium, so `npm test` leaves them to `.ci/console`. They share one cluster, and so run one at a time.
export default defineConfig({
  ...root,
  test: {
    ...root.test,
    include: ["test/console/*.browser.ts"],
    globalSetup: "test/console/stage.ts",
    maxWorkers: 1,
    expect: { poll: { timeout: 10_000, interval: 50 } },
  },
});
