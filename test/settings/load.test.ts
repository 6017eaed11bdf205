import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, describe, expect, test } from "vitest";
import { OperatorError } from "../../src/platform/operator-error.ts";
import { variableName } from "../../src/settings/environment.ts";
import { loadSettings } from "../../src/settings/load.ts";
import { SETTING_KEYS } from "../../src/settings/schema.ts";

const directory = mkdtempSync(join(tmpdir(), "weir-settings-"));
const file = join(directory, "weir.conf");
afterAll(() => rmSync(directory, { recursive: true }));

function load(content, sources = {}) {
  writeFileSync(file, content);
  return loadSettings({ file, ...sources });
}

function refusal(content, sources = {}) {
  try {
    load(content, sources);
  } catch (error) {
    expect(error).toBeInstanceOf(OperatorError);
    return error.message.replace(file, "FILE");
  }
  throw new Error("the settings were accepted");
}

describe("sources", () => {
  test("without any, a node stays on loopback", () => {
    expect(loadSettings()).toMatchObject({ host: "127.0.0.1", "loopback_users.guest": true });
  });

  test("overrides beat the environment, which beats the file", () => {
    const settings = load("heartbeat = 1\nchannel_max = 1\nconnection_max = 1", {
      environment: { WEIR_CHANNEL_MAX: "2", WEIR_CONNECTION_MAX: "2" },
      overrides: ["3", "4"].map((value) => ({ key: "connection_max", value, origin: "--set" })),
    });
    expect(settings).toMatchObject({ heartbeat: 1, channel_max: 2, connection_max: 4 });
  });

  test("WEIR_CONFIG_FILE names the file unless one is given", () => {
    expect(load("heartbeat = 7", { environment: { WEIR_CONFIG_FILE: join(directory, "none") } }).heartbeat).toBe(7);
    expect(loadSettings({ environment: { WEIR_CONFIG_FILE: file } }).heartbeat).toBe(7);
  });

  test("the variables that Kubernetes sets are ignored", () => {
    const environment = { WEIR_PORT: "tcp://10.0.0.1:5672", WEIR_SERVICE_HOST: "10.0.0.1" };
    expect(loadSettings({ environment })).toEqual(loadSettings());
  });

  test("a variable's value is taken as it is", () => {
    expect(loadSettings({ environment: { WEIR_DEFAULT_PASS: "'a #b' " } }).default_pass).toBe("'a #b' ");
  });

  test("no two keys share a variable", () => {
    expect(new Set(SETTING_KEYS.map(variableName)).size).toBe(SETTING_KEYS.length);
  });
});

describe("the file's format", () => {
  test.each([
    ["a BOM and CRLF", "\ufeffcluster_name = café\r\nheartbeat = 5\r\n"],
    ["stray spaces", "\n \t\n\tcluster_name\t=café  \n  heartbeat=\u00a05 "],
    ["comments", "# a = b\n  ## c\ncluster_name = café # it's ours\nheartbeat = 5# seconds"],
    ["quotes", `cluster_name = 'café' # it's ours\nheartbeat = "5"`],
    ["a repeated key", "heartbeat = 4\ncluster_name = café\nheartbeat = 5"],
  ])("reads %s", (_, content) => {
    expect(load(content)).toMatchObject({ cluster_name: "café", heartbeat: 5 });
  });

  test("quotes keep a hash, an equals sign and outer spaces", () => {
    expect(load(`default_pass = ' a#b="c '`).default_pass).toBe(' a#b="c ');
  });

  test.each([
    ["1024", 1024],
    ["2kB", 2000],
    ["2KiB", 2048],
    ["50M", 50e6],
    ["50 mb", 50e6],
    ["768Mi", 768 * 2 ** 20],
    ["1.5GB", 1.5e9],
    ["2TiB", 2 ** 41],
  ])("the size %s is %d bytes", (size, bytes) => {
    expect(load(`disk_free_limit.absolute = ${size}`)["disk_free_limit.absolute"]).toBe(bytes);
  });

  test("any line gives settings or one line of refusal", () => {
    const value = fc.oneof(fc.string({ unit: "binary" }), fc.stringMatching(/^["']?[\d.]{0,9} ?[kMG]?i?B?["'#]?$/));
    fc.assert(
      fc.property(fc.constantFrom(...SETTING_KEYS), value, (key, text) => {
        try {
          expect(load(`${key} = ${text}`)[key]).not.toBeNaN();
        } catch (error) {
          expect(error).toBeInstanceOf(OperatorError);
          expect(error.message).not.toContain("\n");
        }
      }),
    );
  });
});

describe("mistakes", () => {
  test.each([
    ["\n\nhartbeat = 5", "FILE:3: unknown setting hartbeat; did you mean heartbeat?"],
    ["loopback_users = all", "FILE:1: unknown setting loopback_users; did you mean loopback_users.guest?"],
    ["management.colour = red", "FILE:1: unknown setting management.colour"],
    ["constructor = 1", "FILE:1: unknown setting constructor"],
    ["heartbeat 5", "FILE:1: expected key=value"],
    ["heartbeat =", 'FILE:1: heartbeat must be a whole number from 0 to 65535, not ""'],
    ["cluster_name = 'open", "FILE:1: the value of cluster_name must end with its closing quote"],
    ["loopback_users.guest = no", 'FILE:1: loopback_users.guest must be one of true, false, not "no"'],
    [
      "frame_max = 4096",
      'FILE:1: frame_max must be a size from 8KiB to 16MiB, in bytes or with a unit such as MB or MiB, not "4096"',
    ],
    [
      "heartbeat = 5\ncredit_flow.initial = 100",
      "FILE:2: credit_flow.more_after (200) must be at most credit_flow.initial (100)",
    ],
    [
      "credit_flow.log.more_after = 4001",
      "FILE:1: credit_flow.log.more_after (4001) must be at most credit_flow.log.initial (4000)",
    ],
  ])("%j is refused with its place", (content, message) => {
    expect(refusal(content)).toBe(message);
  });

  test.each([
    "disk_free_limit.absolute = 1,5GB",
    "disk_free_limit.absolute = 50.000",
    "disk_free_limit.absolute = -1",
    "max_message_size = 513MiB",
    "vm_memory_high_watermark.relative = 60",
    "listeners.tcp.default = 65536",
    "heartbeat = 0x10",
    "host = localhost:5672",
    "node_name = a,b",
  ])("%s is not guessed at", (content) => {
    expect(refusal(content)).toMatch(/^FILE:1: \S+ must be /);
  });

  test("an empty variable is named, and does not fall back to the default password", () => {
    expect(refusal("", { environment: { WEIR_DEFAULT_PASS: "" } })).toMatch(/^WEIR_DEFAULT_PASS: default_pass must be/);
  });

  test.each([
    "default_pass hunter2",
    "default_pass: hunter2=",
    "default_pas = hunter2",
    "default_pass = 'hunter2",
    "default_pass = hunter2#more",
    "default_pass = hunter2\u0007",
  ])("%j is refused without showing the password", (content) => {
    expect(refusal(content)).not.toContain("hunter2");
  });

  test("a file that is missing, too large or not UTF-8 is named", () => {
    expect(() => loadSettings({ file: join(directory, "none") })).toThrow(/settings file .*none: ENOENT/);
    expect(refusal("#".repeat(2 ** 20 + 1))).toBe("cannot read the settings file FILE: it is larger than 1 MiB");
    expect(refusal(Buffer.from("\ufeffheartbeat = 5", "utf16le"))).toMatch(/settings file FILE: .*utf-8/);
  });
});
