#!/usr/bin/env node
// Without a listener, SIGUSR1 opens Node's debugger, through which any local user can run code in this process.
// It is set before the import, which takes a while.
process.on("SIGUSR1", () => {});
await import("../dist/cli/main.js");
