import type { ComponentChildren, VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { getJson } from "../api/requests.ts";
import type { ApiPage } from "../api/shapes.ts";
import { Notice } from "../parts/layout.tsx";
import { visible } from "../parts/text.tsx";
import { queryString } from "../state/address.ts";
import { DialogForm } from "./dialog.tsx";

interface ConfirmProps {
  readonly title: string;
  readonly verb: string;
  /** Resolves to a sentence on how much will be lost. It asks the broker, since the page may be paused or old. */
  readonly cost: () => Promise<string>;
  readonly onConfirm: (form: FormData) => Promise<string>;
  readonly children?: ComponentChildren;
}

/** Asks before something is destroyed. Nothing can be confirmed before the cost has been looked up. */
export function Confirm({ title, verb, cost, onConfirm, children }: ConfirmProps): VNode {
  const [sentence, setSentence] = useState<string | undefined>(undefined);
  useEffect(() => {
    cost().then(setSentence, (error: Error) => setSentence(`How much this affects is not known: ${error.message}.`));
  }, []);
  return (
    <DialogForm title={title} verb={verb} isDestructive isReady={sentence !== undefined} onSubmit={onConfirm}>
      <Notice tone="warn">{visible(sentence ?? "Counting…")}</Notice>
      {children}
    </DialogForm>
  );
}

/** How many rows a list has, without fetching them. */
export async function countOf(path: string): Promise<number> {
  const query = queryString({ page: 1, page_size: 1, columns: "name" });
  return (await getJson<ApiPage<unknown>>(path + query)).filtered_count;
}
