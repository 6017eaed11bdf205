import { expect, test } from "vitest";
import { loadSettings } from "../../src/settings/load.ts";
import { writeFiles } from "./support.ts";

const LAYOUT = {
  "rabbitmq.conf": "heartbeat = 1\nchannel_max = 1\nconnection_max = 1\nauth_mechanisms.1 = PLAIN",
  "conf.d/20-late.conf": "connection_max = 3\nauth_mechanisms.2 = EXTERNAL",
  "conf.d/10-early.conf": "\ufeffchannel_max = 2\r\nconnection_max = 2\r\n",
  "conf.d/30-old.conf.bak": "not read",
  "conf.d/.hidden.conf": "not read",
  "conf.d/folder.conf/x.conf": "not read",
  "advanced.config": "% nothing\n[\n].\n",
};

test.each([
  ["the file", (path) => ({ file: path("rabbitmq.conf") })],
  ["its directory", (path) => ({ file: path() })],
  ["RABBITMQ_CONFIG_FILE without .conf", (path) => ({ environment: { RABBITMQ_CONFIG_FILE: path("rabbitmq") } })],
])("conf.d is read after the file, in the order of names, when given %s", (_, sources) => {
  expect(loadSettings(sources(writeFiles(LAYOUT)))).toMatchObject({
    heartbeat: 1,
    channel_max: 2,
    connection_max: 3,
    auth_mechanisms: ["PLAIN", "EXTERNAL"],
  });
});

test("conf.d can be given by itself", () => {
  expect(loadSettings({ file: writeFiles(LAYOUT)("conf.d") })).toMatchObject({ heartbeat: 60, connection_max: 3 });
});

test.each(["other", "other/*.ini", "other/a.ini"])("RABBITMQ_CONFIG_FILES=%s takes the place of conf.d", (name) => {
  const path = writeFiles({ ...LAYOUT, "other/a.ini": "heartbeat = 9" });
  const environment = { RABBITMQ_CONFIG_FILES: path(name) };
  expect(loadSettings({ file: path("rabbitmq.conf"), environment })).toMatchObject({ heartbeat: 9, channel_max: 1 });
});

test("include reads other files in its place", () => {
  const path = writeFiles({
    "a.conf": "heartbeat = 1\ninclude more/*.conf # all\nchannel_max = 1",
    "more/b.conf": "heartbeat = 2\nchannel_max = 2",
  });
  expect(loadSettings({ file: path("a.conf") })).toMatchObject({ heartbeat: 2, channel_max: 1 });
});

test("a value may span lines in three quotes, and a name may hold an escaped dot", () => {
  const lines = ["default_pass = '''", "it's #1", "'''", "product.name = '''a", "b'''", "loopback_users.a\\.b = true"];
  expect(loadSettings({ file: writeFiles({ "a.conf": lines.join("\n") })() })).toMatchObject({
    default_pass: "it's #1",
    "loopback_users.a.b": true,
  });
});

test.each([
  [{ "a.conf": "", "conf.d/b.conf": "\nhartbeat = 1" }, /conf.d\/b.conf:2: unknown setting hartbeat/],
  [{ "a.txt": "" }, /holds no .conf file$/],
  [{ "a.conf": "include a.conf" }, /or one includes itself$/],
  [{ "a.conf": "include absent.conf" }, /absent.conf: ENOENT/],
  [{ "a.conf": "include */b.conf" }, /may have a \* only in its last part$/],
  [{ "a.conf": "default_pass = '''\nopen" }, /a.conf:1: the value of default_pass must end with its closing quote$/],
  [{ "a.conf": "", "advanced.config": "[{rabbit, [{auth_backends, [x]}]}]." }, /cannot read .*advanced.config/],
])("%j stops the start", (files, message) => {
  expect(() => loadSettings({ file: writeFiles(files)() })).toThrow(message);
});
