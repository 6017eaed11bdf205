import { vi } from "vitest";

// A worker keeps its modules from one test file to the next. The tests' own helpers are loaded afresh, so that each file
// gets their spies and their state as new. This does not affect dist/, which Node has loaded.
vi.resetModules();
// Vitest keeps every spy, and with its calls the brokers of earlier files.
vi.clearAllMocks();
