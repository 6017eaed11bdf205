// The outcome `modified` of AMQP 1.0, with which a consumer may count a failure and leave annotations on a message.
import { CC_ANNOTATION, textEntriesAt } from "../../amqp10/message/headers.ts";
import { METADATA_MAX_BYTES } from "../../amqp10/message/payload.ts";
import { isWholeMap, writeChangedMap } from "../../amqp10/message/rewriting.ts";
import { ValueEncoder } from "../../amqp10/types/encoder.ts";
import { type AmqpValue, textOfValue } from "../../amqp10/types/value.ts";
import { MessageView } from "../message/layout.ts";

/** The most that consumers may add to one message in one queue. */
export const MESSAGE_ANNOTATIONS_MAX_BYTES: number = 16 * 1024;
/** Annotations may not make a message's properties larger than this, which leaves room in a frame for its deaths. */
const PROPERTIES_MAX_BYTES: number = METADATA_MAX_BYTES - 8 * 1024;

/** An encoded map of annotations in base64, or empty text for none. As text, it crosses links and keeps no buffer alive. */
export type AddedAnnotations = string;

/** What a consumer says of one delivery. */
export interface Modification {
  readonly isFailed: boolean;
  readonly annotations: AddedAnnotations;
}

/** What all the modifications of a message come to. */
export interface Modified {
  readonly failedCount: number;
  readonly annotations: AddedAnnotations;
}

/** Takes the entries whose keys begin with `x-`. Routing keys are a publisher's to give, so `x-cc` is left out. */
export function addedAnnotationsOf(map: AmqpValue | undefined): AddedAnnotations {
  const entries = (map?.type === "map" ? map.value : []).flatMap(([key, value]): [string, AmqpValue][] => {
    const name = textOfValue(key);
    return name?.startsWith("x-") && name !== CC_ANNOTATION ? [[name, value]] : [];
  });
  return entries.length === 0 ? "" : (changed("", new Map(entries)) ?? "");
}

/** Returns `earlier` if both together are too large. */
export function mergeAnnotations(earlier: AddedAnnotations, later: AddedAnnotations): AddedAnnotations {
  return later === "" ? earlier : (changed(earlier, entriesOf(later)) ?? earlier);
}

export function withAddedAnnotations(message: MessageView, annotations: AddedAnnotations): MessageView {
  if (annotations === "") return message;
  const properties = message.encoding.withAnnotations(message.properties, entriesOf(annotations));
  if (properties.length > PROPERTIES_MAX_BYTES) return message;
  const own = message.isAnnotated ? message.annotations : undefined;
  return MessageView.of(message.address, properties, message.body, message.encoding, own);
}

/** For text from another node. */
export function areAddedAnnotations(text: string): boolean {
  return text === "" || isWholeMap(Buffer.from(text, "base64"), 0);
}

function entriesOf(annotations: AddedAnnotations): Map<string, AmqpValue> {
  return new Map(textEntriesAt(Buffer.from(annotations, "base64"), 0));
}

function changed(annotations: AddedAnnotations, changes: Map<string, AmqpValue>): AddedAnnotations | undefined {
  const out = new ValueEncoder();
  writeChangedMap(out, Buffer.from(annotations, "base64"), annotations === "" ? -1 : 0, changes);
  const map = out.finish();
  return map.length <= MESSAGE_ANNOTATIONS_MAX_BYTES && isWholeMap(map, 0) ? map.toString("base64") : undefined;
}
