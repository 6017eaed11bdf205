// Just enough of a container engine to build the Dockerfile and run its images, as root in namespaces made for it.
//
// An image is a stack of overlays on this machine's root, which stays unchanged and stands in for the base image, with
// Node from conda-forge. Each container has a network namespace of its own on one bridge, with no way out.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { cpSync, existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { TOOLS } from "./shipped.mjs";

/** A file system in memory, which ends with the namespaces. */
const SCRATCH = "/run";
const NODE_HOME = "/opt/node";
const BASE_ENVIRONMENT = {
  PATH: `${NODE_HOME}/bin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin`,
  // This build of Node would look for it where it was installed, which only root may read.
  OPENSSL_CONF: `${NODE_HOME}/ssl/openssl.cnf`,
};
/** The machine may have these, and the base image has not. */
const NOT_IN_BASE = ["etc/rabbitmq", "etc/weir", "opt/weir", "usr/local/bin", "var/lib/rabbitmq", "var/lib/weir"];

const sh = (command, ...args) => execFileSync(command, args, { stdio: ["ignore", "inherit", "inherit"] });
const ip = (words) => sh("ip", ...words.split(" "));
let directoryCount = 0;
let containerCount = 0;

export function newDirectory(files = {}, mode = 0o644) {
  const directory = join(SCRATCH, `d${++directoryCount}`);
  mkdirSync(directory);
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(join(directory, name), content, { mode });
  }
  return directory;
}

/** Returns the layers of the base image, topmost first. */
export function startEngine() {
  const resolver = readFileSync("/etc/resolv.conf");
  process.umask(0o022);
  sh("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", SCRATCH);
  for (const words of ["link set lo up", "link add bridge0 type bridge", "link set bridge0 up"]) ip(words);
  ip("address add 10.79.0.1/24 dev bridge0");
  ip("address add fd79::1/64 dev bridge0 nodad");

  const hiding = newDirectory();
  for (const path of NOT_IN_BASE) {
    mkdirSync(dirname(join(hiding, path)), { recursive: true });
    sh("mknod", join(hiding, path), "c", "0", "0");
  }
  const base = newDirectory({
    "etc/passwd": "root:x:0:0::/root:/bin/sh\nnode:x:1000:1000::/home/node:/bin/sh\n",
    "etc/group": "root:x:0:\nnode:x:1000:\n",
    "etc/shadow": "",
    "etc/gshadow": "",
    "etc/resolv.conf": resolver,
  });
  mkdirSync(join(base, "usr/local/bin"), { recursive: true });
  return [base, hiding, "/"];
}

/** `mounts` has the source for each path in the container. Returns the root, and the layer that takes its changes. */
function mountRoot(layers, mounts = {}) {
  const [root, layer, work] = [newDirectory(), newDirectory(), newDirectory()];
  sh("mount", "-t", "overlay", "-o", `lowerdir=${layers.join(":")},upperdir=${layer},workdir=${work}`, "overlay", root);
  const all = { "/proc": "/proc", "/dev": "/dev", [NODE_HOME]: join(TOOLS, "node-lts"), ...mounts };
  for (const [path, source] of Object.entries(all)) {
    const target = join(root, path);
    const isDirectory = statSync(source).isDirectory();
    mkdirSync(isDirectory ? target : dirname(target), { recursive: true });
    if (!isDirectory && !existsSync(target)) writeFileSync(target, "");
    sh("mount", "--rbind", source, target);
  }
  return { root, layer };
}

function spawnIn({ root, network, cwd, user, env }, command) {
  const [uid, gid] = user.split(":");
  const confined = ["unshare", `--root=${root}`, `--wd=${cwd}`, `--setuid=${uid}`, `--setgid=${gid}`, ...command];
  return spawn("nsenter", [`--net=${network}`, ...confined], { env });
}

async function outcomeOf(child, input) {
  child.stdin.end(input);
  const [stdout, stderr, [status]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  return { status, stdout, stderr };
}

// ---- Building

/** Returns the image of each stage by its name, and the last one as `default`. `network` reaches npm's registry. */
export async function build(context, baseLayers, network) {
  const lines = readFileSync(join(context, "Dockerfile"), "utf8").replaceAll("\\\n", "").split("\n");
  const stages = [];
  for (const line of lines.filter((line) => /^[^#]/.test(line))) {
    const [, instruction, argument] = /^(\w+)\s+(.*)$/.exec(line);
    if (instruction === "FROM") stages.push({ from: argument.split(" ")[0], name: argument.split(" ")[2], steps: [] });
    else stages.at(-1).steps.push([instruction, argument]);
  }
  const lts = execFileSync(join(TOOLS, "node-lts/bin/node"), ["-p", "parseInt(process.versions.node)"]);
  const base = { layers: baseLayers, env: BASE_ENVIRONMENT, cwd: "/", user: "0:0", ENTRYPOINT: [], CMD: [] };
  const images = {};
  for (const { from, name, steps } of stages) {
    assert(images[from] || from.startsWith(`node:${Number(lts)}-`), `${from} is not the Node that stands in for it`);
    images[name] = await buildStage(images[from] ?? base, steps, { context, images, network });
  }
  return { ...images, default: images[stages.at(-1).name] };
}

async function buildStage(parent, steps, { context, images, network }) {
  const { root, layer } = mountRoot(parent.layers);
  const image = { ...parent, layers: [layer, ...parent.layers] };
  for (const [instruction, argument] of steps) {
    const words = argument.split(/\s+/);
    switch (instruction) {
      case "WORKDIR":
        image.cwd = argument;
        mkdirSync(join(root, argument), { recursive: true });
        break;
      case "COPY": {
        const from = words[0].startsWith("--from=") && images[words.shift().slice("--from=".length)].layers[0];
        const target = words.pop();
        const sent = readFileSync(join(context, ".dockerignore"), "utf8").split("\n");
        for (const source of words) {
          assert(from || sent.includes(`!${source}`), `.dockerignore leaves out ${source}`);
          const destination = resolve(image.cwd, target, target.endsWith("/") ? basename(source) : "");
          cpSync(join(from || context, source), join(root, destination), { recursive: true, verbatimSymlinks: true });
        }
        break;
      }
      case "RUN": {
        const env = { ...process.env, npm_config_prefer_offline: "true", npm_config_audit: "false", ...image.env };
        const outcome = await outcomeOf(spawnIn({ ...image, root, network, env }, ["sh", "-c", argument]));
        assert.equal(outcome.status, 0, `RUN ${argument}\n${outcome.stdout}${outcome.stderr}`);
        break;
      }
      case "ENV":
        image.env = { ...image.env, ...Object.fromEntries(words.map((pair) => pair.split("="))) };
        break;
      case "USER":
        image.user = argument;
        break;
      case "VOLUME":
      case "EXPOSE":
        image[instruction] = argument;
        break;
      case "HEALTHCHECK":
      case "ENTRYPOINT":
      case "CMD":
        image[instruction] = JSON.parse(argument.slice(argument.indexOf("[")));
        break;
      default:
        assert.fail(`the replay does not know ${instruction}`);
    }
  }
  sh("umount", "--recursive", "--lazy", root);
  return image;
}

// ---- Running

/** The addresses that a container will get, if `later` others are started before it. */
export function nextAddresses(later = 0) {
  const number = containerCount + later + 2;
  return { ipv4: `10.79.0.${number}`, ipv6: `fd79::${number}` };
}

export class Container {
  log = "";
  #changes = new EventEmitter();
  #place;

  constructor(image, { env = {}, mounts = {}, user = image.user, command, isReadOnly = false } = {}) {
    Object.assign(this, nextAddresses());
    const name = `c${++containerCount}`;
    ip(`netns add ${name}`);
    ip(`link add ${name} master bridge0 up type veth peer name eth0 netns ${name}`);
    for (const link of ["lo", "eth0"]) ip(`-n ${name} link set ${link} up`);
    ip(`-n ${name} address add ${this.ipv4}/24 dev eth0`);
    ip(`-n ${name} address add ${this.ipv6}/64 dev eth0 nodad`);

    const { root } = mountRoot(image.layers, mounts);
    if (isReadOnly) sh("mount", "-o", "remount,bind,ro", root);
    this.#place = { root, network: `/run/netns/${name}`, cwd: image.cwd, user, env: { ...image.env, ...env } };
    this.process = spawnIn(this.#place, command ?? [...image.ENTRYPOINT, ...image.CMD]);
    for (const stream of [this.process.stdout, this.process.stderr]) {
      stream.on("data", (bytes) => {
        this.log += bytes;
        this.#changes.emit("change");
      });
    }
    this.exited = once(this.process, "close").then(([status]) => status);
  }

  async waitForLog(words) {
    while (!this.log.includes(words)) {
      const hasEnded = await Promise.race([
        once(this.#changes, "change").then(() => false),
        this.exited.then(() => true),
      ]);
      assert(!hasEnded, `the container ended without logging "${words}":\n${this.log}`);
    }
    return this;
  }

  /** As `docker exec`. Returns stdout if the command succeeds. */
  async exec(command, { input, env } = {}) {
    const place = { ...this.#place, env: { ...this.#place.env, ...env } };
    const { status, stdout, stderr } = await outcomeOf(spawnIn(place, command), input);
    assert.equal(status, 0, `${command.join(" ")}\n${stdout}${stderr}`);
    return stdout;
  }

  async stop() {
    this.process.kill("SIGTERM");
    assert.equal(await this.exited, 0, `SIGTERM stops the broker with status 0:\n${this.log}`);
  }
}
