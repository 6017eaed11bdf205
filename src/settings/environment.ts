import type { SettingAssignment } from "./assignment.ts";
import { isIgnored } from "./rabbitmq/ignored.ts";
import { hasSafeguard } from "./rabbitmq/safeguards.ts";
import { isRenamed } from "./rabbitmq/spellings.ts";
import { SETTING_KEYS, type SettingKey } from "./schema.ts";

export type Environment = Readonly<Record<string, string | undefined>>;

export function variableName(key: SettingKey): string {
  return `WEIR_${key.toUpperCase().replaceAll(".", "_")}`;
}

/** Other `WEIR_` variables are no mistake: Kubernetes sets `WEIR_PORT` and more for a service called weir. */
export function readEnvironment(environment: Environment): SettingAssignment[] {
  const rabbitmqs = Object.keys(environment).filter(isRabbitmqVariable);
  const weakestFirst = [
    ...rabbitmqs.map((name) => ({ key: name, origin: name })),
    ...SETTING_KEYS.map((key) => ({ key, origin: variableName(key) })),
  ];
  return weakestFirst.flatMap(({ key, origin }) => {
    const value = environment[origin];
    return value === undefined ? [] : [{ key, value, origin, isLiteral: true }];
  });
}

/** Other variables are no mistake: Kubernetes sets `RABBITMQ_PORT` and more for a service called rabbitmq. */
function isRabbitmqVariable(name: string): boolean {
  return name.startsWith("RABBITMQ_") && (isRenamed(name) || isIgnored(name) || hasSafeguard(name));
}
