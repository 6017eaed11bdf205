const URN = /^urn:uuid:[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;
const PREFIX = "urn:uuid:";

export const UUID_URN_BYTES = 45;

export function urnOfUuid(uuid: Buffer): string {
  return uuid.toString("hex").replace(/(.{8})(.{4})(.{4})(.{4})/, `${PREFIX}$1-$2-$3-$4-`);
}

/** The inverse of `urnOfUuid`. A URN with capitals is left as text, since it would not come back the same. */
export function uuidOfUrn(text: string): Buffer | undefined {
  return URN.test(text) ? Buffer.from(text.slice(PREFIX.length).replaceAll("-", ""), "hex") : undefined;
}
