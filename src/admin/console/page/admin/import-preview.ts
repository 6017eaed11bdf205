// Compares a file of definitions with what the broker has, to say what an import would add and change.

/** The fields that name one row of each section. */
const IDENTITIES = {
  users: ["name"],
  vhosts: ["name"],
  permissions: ["vhost", "user"],
  topic_permissions: ["vhost", "user", "exchange"],
  policies: ["vhost", "name"],
  parameters: ["vhost", "component", "name"],
  global_parameters: ["name"],
  queues: ["vhost", "name"],
  exchanges: ["vhost", "name"],
  bindings: ["vhost", "source", "destination_type", "destination", "routing_key", "arguments"],
} as const;

type DefinitionRow = Readonly<Record<string, unknown>>;

export interface SectionPreview {
  readonly section: string;
  /** Their names. */
  readonly added: readonly string[];
  readonly changed: readonly string[];
  readonly unchangedCount: number;
}

/** With `isOneVhost`, `existing` is the export of the vhost that takes the file, whichever vhost the file's rows name. */
export function previewOf(given: DefinitionRow, existing: DefinitionRow, isOneVhost: boolean): SectionPreview[] {
  return Object.entries(IDENTITIES).flatMap(([section, allFields]) => {
    const rows = rowsOf(given[section]);
    if (rows.length === 0 || !(section in existing)) return [];
    const fields = allFields.filter((field) => !isOneVhost || field !== "vhost");
    const keyOf = (row: DefinitionRow): string => fields.map((field) => canonical(row[field] ?? "")).join();
    const known = new Map(rowsOf(existing[section]).map((row) => [keyOf(row), row]));
    const [added, changed]: [string[], string[]] = [[], []];
    for (const row of rows) {
      const before = known.get(keyOf(row));
      if (!before) added.push(nameOf(row));
      else if (differs(row, before)) changed.push(nameOf(row));
    }
    return { section, added, changed, unchangedCount: rows.length - added.length - changed.length };
  });
}

function rowsOf(section: unknown): DefinitionRow[] {
  return Array.isArray(section) ? section : [];
}

function nameOf({ name, user, vhost, source, destination }: DefinitionRow): string {
  const own = name ?? user ?? `${source} → ${destination}`;
  return vhost === undefined || vhost === "/" ? String(own) : `${own} in ${vhost}`;
}

/** A password in plain text cannot be compared with a hash, and counts as a change. */
function differs(row: DefinitionRow, before: DefinitionRow): boolean {
  const comparable = (field: string, value: unknown): string =>
    canonical(field === "tags" && typeof value === "string" ? value.split(/\s*,\s*/).filter(Boolean) : value);
  return Object.entries(row).some(
    ([field, value]) =>
      field === "password" || (field in before && comparable(field, value) !== comparable(field, before[field])),
  );
}

/** The same text for values that the broker reads alike: keys in any order, and an empty table written as `[]`. */
function canonical(value: unknown): string {
  if (typeof value !== "object" || value === null) return value === "" ? "" : JSON.stringify(String(value));
  const entries = Object.entries(value).map(([key, item]) => `${JSON.stringify(key)}:${canonical(item)}`);
  return entries.length === 0 ? "" : `{${entries.sort().join()}}`;
}
