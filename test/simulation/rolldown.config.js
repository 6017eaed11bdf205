// Node 20 cannot run TypeScript. The bundle lies two folders deep, as the source that looks for package.json does.
export default {
  input: "./test/simulation/main.ts",
  platform: "node",
  external: /^[^./]/,
  logLevel: "warn",
  output: { file: "build/simulation/main.js", sourcemap: true, codeSplitting: false },
};
