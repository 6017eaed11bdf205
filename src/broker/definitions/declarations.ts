// From RabbitMQ's JSON to the catalog's commands.
import { createHash } from "node:crypto";
import type { z } from "zod";
import { refusal } from "../../amqp/errors.ts";
import type { Catalog } from "../../catalog/catalog.ts";
import type { AddVhost, Declaration, PutPolicy, UpdateUser, UpdateVhost } from "../../catalog/commands.ts";
import { HASH_ALGORITHMS, hashPassword, passwordMatches, SALT_BYTES } from "../../catalog/passwords.ts";
import type { Policy } from "../../catalog/records.ts";
import type { Broker } from "../broker.ts";
import { acceptValue } from "../shovels/parameters.ts";
import { conform } from "./json.ts";
import { limits, policyShape, type userShape, type vhostShape } from "./shapes.ts";

type UserFields = z.output<typeof userShape>;

export const OPERATOR_POLICY = "operator_policy";
export const SHOVEL_COMPONENT = "shovel";
export const VHOST_LIMITS_COMPONENT = "vhost-limits";

/** What the fields leave out stays as it is. */
export function declareUser(broker: Broker, name: string, fields: UserFields): UpdateUser {
  const { tags, limits } = fields;
  const mayCreate = broker.catalog.user(name) === undefined;
  return { kind: "update-user", name, tags, limits, secret: secretOf(broker, name, fields), mayCreate };
}

export function declareVhost(name: string, { metadata, ...own }: z.output<typeof vhostShape>): [AddVhost, UpdateVhost] {
  return [
    { kind: "add-vhost", name },
    {
      kind: "update-vhost",
      name,
      description: own.description ?? metadata.description ?? undefined,
      tags: own.tags ?? metadata.tags,
      defaultQueueType: own.default_queue_type ?? metadata.default_queue_type,
      isProtected: metadata.protected_from_deletion ?? own.protected_from_deletion ?? undefined,
      limits: own.limits,
    },
  ];
}

export function grantEverything(vhost: string, user: string): Declaration {
  return { kind: "put-permission", vhost, user, configure: ".*", write: ".*", read: ".*" };
}

export function declarePolicy(
  identity: Pick<Policy, "vhost" | "name" | "isOperator">,
  { pattern, "apply-to": applyTo, priority, definition }: z.output<typeof policyShape>,
): PutPolicy {
  return { kind: "put-policy", ...identity, pattern, applyTo, priority, definition };
}

/** RabbitMQ keeps a vhost's operator policies and limits as parameters, beside those of its plugins. */
export function declareParameter(
  catalog: Catalog,
  vhost: string,
  component: string,
  name: string,
  value: unknown,
): Declaration {
  const subject = `parameter '${name}' in vhost '${vhost}'`;
  if (component === OPERATOR_POLICY) {
    return declarePolicy({ vhost, name, isOperator: true }, conform(policyShape, value, subject));
  }
  if (component === VHOST_LIMITS_COMPONENT) {
    return { kind: "update-vhost", name: vhost, limits: conform(limits, value, subject) };
  }
  if (component === SHOVEL_COMPONENT) {
    return {
      kind: "put-shovel",
      vhost,
      name,
      value: acceptValue(value, catalog.vhost(vhost)?.shovels.get(name)?.value),
    };
  }
  throw refusal(`${subject} is for '${component}', which Weir does not have`);
}

function secretOf({ catalog, random }: Broker, name: string, fields: UserFields): UpdateUser["secret"] {
  const { password, password_hash: hash, hashing_algorithm: named } = fields;
  if (password && hash) throw refusal(`user '${name}' has both a password and a password_hash`);
  if (password) {
    const current = catalog.user(name);
    const kept = { passwordHash: current?.passwordHash ?? "", hashAlgorithm: current?.hashAlgorithm };
    const isSame = passwordMatches(password, kept.passwordHash, kept.hashAlgorithm);
    return isSame ? kept : { passwordHash: hashPassword(password, random.bytes(SALT_BYTES)) };
  }
  if (!hash) return password === "" || hash === "" ? { passwordHash: "" } : undefined;
  // The exports of RabbitMQ before 3.6 name no algorithm, and used MD5. The length tells.
  const candidates = named ? [named] : HASH_ALGORITHMS;
  const digestBytes = Buffer.from(hash, "base64").length - SALT_BYTES;
  const hashAlgorithm = candidates.find((algorithm) => createHash(algorithm).digest().length === digestBytes);
  if (!hashAlgorithm) {
    throw refusal(
      `the password_hash of user '${name}' is not base64 of a salt and a hash by ${candidates.join(" or ")}`,
    );
  }
  return { passwordHash: hash, hashAlgorithm };
}
