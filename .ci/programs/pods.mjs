// Renders the Helm chart, and starts the pods of its StatefulSet as a kubelet would.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, chownSync, readdirSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { join } from "node:path";
import { Container, newDirectory, nextAddresses } from "./engine.mjs";
import { TOOLS } from "./shipped.mjs";

const YAML_TO_JSON = "import json, sys, yaml; print(json.dumps([one for one in yaml.safe_load_all(sys.stdin) if one]))";

export function helm(args, values) {
  const options = { input: JSON.stringify(values), encoding: "utf8", stdio: "pipe" };
  return execFileSync(join(TOOLS, "helm/bin/helm"), [...args, "--values", "-"], options);
}

/** Returns the objects by their kind and name, as in `Service/weir`. */
export function render(release, chart, values) {
  helm(["lint", "--strict", chart], values);
  const input = helm(["template", release, chart], values);
  const objects = JSON.parse(execFileSync("/usr/bin/python3", ["-c", YAML_TO_JSON], { input }));
  return Object.fromEntries(objects.map((object) => [`${object.kind}/${object.metadata.name}`, object]));
}

function decoded({ data }) {
  return Object.fromEntries(Object.entries(data).map(([key, value]) => [key, atob(value)]));
}

/** Returns a function for each pod, which starts it. They must be called in order. */
export function podsOf(objects, image) {
  const { metadata, spec } = Object.values(objects).find(({ kind }) => kind === "StatefulSet");
  const { template, replicas, serviceName } = spec;
  const [container] = template.spec.containers;
  checkSelectors(objects, template);
  assert(
    objects[`Service/${serviceName}`].spec.publishNotReadyAddresses,
    "the pods' names resolve before they are ready",
  );

  const names = Array.from({ length: replicas }, (_, i) => `${metadata.name}-${i}`);
  const hosts = names.map((name, i) => `${nextAddresses(i).ipv4} ${name}.${serviceName}\n`).join("");
  const { allowPrivilegeEscalation, readOnlyRootFilesystem: isReadOnly } = container.securityContext;
  const secrets = Object.assign(
    {},
    ...container.envFrom.map(({ secretRef }) => decoded(objects[`Secret/${secretRef.name}`])),
  );
  const command = [
    ...(allowPrivilegeEscalation ? [] : ["setpriv", "--no-new-privs"]),
    ...(container.command ?? [...image.ENTRYPOINT, ...image.CMD]),
  ];
  return names.map((name) => () => {
    const env = { ...secrets };
    for (const { name: variable, value, valueFrom } of container.env) {
      env[variable] = value ?? { "metadata.name": name }[valueFrom.fieldRef.fieldPath];
    }
    const mounts = { "/etc/hosts": join(newDirectory({ hosts }), "hosts") };
    for (const { name, mountPath } of container.volumeMounts) mounts[mountPath] = volumeOf(name, spec, objects);
    const pod = new Container(image, { env, mounts, command, isReadOnly });
    return Object.assign(pod, { env, mounts, passes: (probe) => passes(container[probe], container.ports, pod.ipv4) });
  });
}

/** Whatever selects pods finds these, and a Service has only ports that they open. */
function checkSelectors(objects, { metadata: { labels }, spec }) {
  const opened = spec.containers[0].ports.map(({ containerPort }) => containerPort);
  for (const [name, object] of Object.entries(objects).filter(([, object]) => object.spec?.selector)) {
    const { selector, ports = [] } = object.spec;
    assert.deepEqual({ ...labels, ...(selector.matchLabels ?? selector) }, labels, `${name} selects the pods`);
    for (const { port } of ports) assert(opened.includes(port), `${name} has the port ${port}, which the pods lack`);
  }
}

/** A volume belongs to root and to the pod's `fsGroup`. */
function volumeOf(name, { template: { spec }, volumeClaimTemplates }, objects) {
  const { configMap, secret } = spec.volumes.find((volume) => volume.name === name) ?? {};
  const isClaim = volumeClaimTemplates.some(({ metadata }) => metadata.name === name);
  const files = isClaim
    ? {}
    : configMap
      ? objects[`ConfigMap/${configMap.name}`].data
      : decoded(objects[`Secret/${secret.secretName}`]);
  const directory = newDirectory(files, secret?.defaultMode);
  for (const file of ["", ...readdirSync(directory)]) chownSync(join(directory, file), 0, spec.securityContext.fsGroup);
  if (isClaim) chmodSync(directory, 0o2775);
  return directory;
}

async function passes({ httpGet: { port, path, scheme } }, ports, host) {
  const { containerPort } = ports.find(({ name }) => name === port);
  // The kubelet verifies no certificate.
  const options = { host, port: containerPort, path, agent: false, rejectUnauthorized: false };
  const [response] = await once((scheme === "HTTPS" ? https : http).get(options), "response").catch(() => []);
  return response?.resume().statusCode === 200;
}
