import { defineConfig } from "vitest/config";
import root from "../../vitest.config.js";

const { include, globalSetup, ...options } = root.test;
const expect = { poll: { timeout: 10_000, interval: 50 } };
const project = (name, test) => ({ plugins: root.plugins, test: { ...options, expect, name, ...test } });
const DISTURBING = ["test/console/{health,crowd,picture}.browser.ts"];

// These need Chromium, so `npm test` leaves them to `.ci/console`. They share one cluster, so those that disturb all of
// it come last, one at a time.
export default defineConfig({
  test: {
    globalSetup: "test/console/stage.ts",
    projects: [
      project("together", { include: ["test/console/*.browser.ts"], exclude: DISTURBING, maxWorkers: 2 }),
      project("alone", { include: DISTURBING, maxWorkers: 1, sequence: { groupOrder: 1 } }),
    ],
  },
});
