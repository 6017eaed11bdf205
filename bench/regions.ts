import { OperatorError } from "../src/platform/operator-error.ts";

const REGION = /(<!-- bench:([\w-]+) -->)[\s\S]*?(<!-- \/bench -->)/g;
const UNMEASURED = "Not measured yet: run `npm run bench`.";

/** Replaces what stands between each `<!-- bench:NAME -->` and `<!-- /bench -->`. */
export function fillRegions(page: string, regions: Readonly<Record<string, string | undefined>>): string {
  return page.replace(REGION, (_, opening: string, name: string, closing: string) => {
    if (!(name in regions)) throw new OperatorError(`the bench writes no region named ${name}`);
    return [opening, regions[name] ?? UNMEASURED, closing].join("\n\n");
  });
}

/** Replaces one region, and leaves the others. */
export function fillRegion(page: string, wanted: string, text: string): string {
  return page.replace(REGION, (whole, _, name: string) =>
    name === wanted ? fillRegions(whole, { [name]: text }) : whole,
  );
}

/** The first `textColumns` are set left, and the others right. Undefined without rows. */
export function table(
  head: readonly string[],
  rows: readonly (readonly string[])[],
  textColumns = 1,
): string | undefined {
  if (rows.length === 0) return undefined;
  const rule = head.map((_, column) => (column < textColumns ? "---" : "---:"));
  return [head, rule, ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}
