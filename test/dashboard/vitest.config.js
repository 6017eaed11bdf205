import { defineConfig } from "vitest/config";

// These need Chromium, so `npm test` leaves them to `.ci/dashboard`.
export default defineConfig({
  test: { include: ["test/dashboard/*.browser.ts"], testTimeout: 90_000, hookTimeout: 60_000 },
});
