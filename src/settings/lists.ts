import type { SettingAssignment } from "./assignment.ts";

const LIST_ITEM =
  /^(?<list>auth_mechanisms|(?:http_dispatch\.)?auth_backends|auth_oauth2\.(?:algorithms|preferred_username_claims)|(?:ssl_options|(?:management|prometheus)\.ssl)\.(?:versions|ciphers))\.[\w-]+$/;
const FIRST_LISTENER = /^(listeners\.(?:tcp|ssl))\.1$/;

/**
 * rabbitmq.conf gives a list one item a line, as `auth_mechanisms.1` and `auth_mechanisms.2`. Each such line becomes
 * the list so far, so that a mistake is still found on its own line.
 */
export function gatherLists(assignments: readonly SettingAssignment[]): SettingAssignment[] {
  const lists = new Map<string, Map<string, string>>();
  return assignments.map(({ key, value, origin }) => {
    const list = LIST_ITEM.exec(key)?.groups?.list;
    if (list === undefined) return { key, value, origin };
    const items = (lists.get(list) ?? new Map<string, string>()).set(key, value);
    lists.set(list, items);
    return { key: list, value: [...items.values()].join(), origin };
  });
}

/** If a source has no listener called `default`, its listener `1` gets that name, so that `--amqp-port` can move it. */
export function nameFirstListeners(assignments: readonly SettingAssignment[]): SettingAssignment[] {
  const keys = new Set(assignments.map(({ key }) => key));
  return assignments.map((assignment) => {
    const key = assignment.key.replace(FIRST_LISTENER, "$1.default");
    return keys.has(key) ? assignment : { ...assignment, key };
  });
}
