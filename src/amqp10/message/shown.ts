// A message of AMQP 1.0 as an operator who browses its queue is shown it.

import { PropertyList } from "../../amqp/property-list.ts";
import { ValueDecoder } from "../types/decoder.ts";
import { DESCRIPTORS } from "../types/descriptors.ts";
import { SectionScan } from "./sections.ts";
import { type BasicContent, toBasic } from "./to-basic.ts";

/** The properties that a conversion loses or renames, by the names that they are shown with. */
const SHOWN_PROPERTIES = {
  to: "to",
  subject: "subject",
  reply_to: "replyTo",
  absolute_expiry_time: "absoluteExpiryTime",
  group_id: "groupId",
  group_sequence: "groupSequence",
  reply_to_group_id: "replyToGroupId",
} as const;

export interface ShownContent extends BasicContent {
  /** What only AMQP 1.0 has. */
  readonly amqp10?: Readonly<Record<string, string | number>>;
}

const scan = new SectionScan();

/** As `toBasic`, except that a body which is one string, as many clients send, is shown as its text. */
export function toShown(metadata: Buffer, storedBody: Buffer): ShownContent {
  const content = toBasic(metadata, storedBody, Number.POSITIVE_INFINITY);
  const input = new ValueDecoder(storedBody);
  const section = scan.locate(metadata, 0, metadata.length).isBodyPlain ? DESCRIPTORS.data : input.descriptor();
  const amqp10: Record<string, string | number> = {
    body: section === DESCRIPTORS.data ? "data" : section === DESCRIPTORS.amqpValue ? "amqp-value" : "amqp-sequence",
  };
  for (const [shownName, name] of Object.entries(SHOWN_PROPERTIES)) {
    const value = scan.property(metadata, name)?.checkedValue();
    if (value && "value" in value)
      amqp10[shownName] = typeof value.value === "string" ? value.value : Number(value.value);
  }
  if (section !== DESCRIPTORS.amqpValue || input.nextType !== "string") return { ...content, amqp10 };
  const list = PropertyList.decode(content.properties);
  list.values.delete("type");
  return { properties: list.encode(), body: storedBody.subarray(input.contentAt(), input.at), amqp10 };
}
