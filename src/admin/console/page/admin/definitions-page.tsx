import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { counted, whole } from "../../../diagnosis/figures.ts";
import { type ApiFailure, getJson, getText, route, send } from "../api/requests.ts";
import { showToast } from "../forms/dialog.tsx";
import { Choice, Field, textOf } from "../forms/fields.tsx";
import { saveFile } from "../forms/save-file.ts";
import { Heading, Notice, Panel } from "../parts/layout.tsx";
import { Table } from "../parts/table.tsx";
import { spaced, visible } from "../parts/text.tsx";
import { refreshAll } from "../state/polling.ts";
import { session, vhosts } from "../state/session.ts";
import { useStore } from "../state/store.ts";
import { previewOf, type SectionPreview } from "./import-preview.ts";

const MAX_NAMES_SHOWN = 8;
const MAX_REFUSALS_SHOWN = 50;

function pathOf(vhost: string): string {
  return vhost ? route`definitions/${vhost}` : "definitions";
}

export function DefinitionsPage(): VNode {
  const scopes = [
    ["", "The whole cluster"] as const,
    ...useStore(vhosts).map(({ name }) => [name, `Vhost ${name}`] as const),
  ];
  const [file, setFile] = useState<File | undefined>(undefined);
  const chooser = useRef<HTMLInputElement>(null);
  const [into, setInto] = useState("");
  const forgetFile = (): void => {
    if (chooser.current) chooser.current.value = "";
    setFile(undefined);
  };
  const download = async (vhost: string): Promise<void> =>
    saveFile(`${session.value?.cluster_name}-definitions.json`, await getText(pathOf(vhost)));
  return (
    <>
      <Heading title="Import and export" />
      <div class="columns">
        <Panel title="Import">
          <div class="stack">
            <p class="muted">
              A file of definitions from Weir or RabbitMQ. You see what it would change before anything does.
            </p>
            <Choice label="Import into" name="into" options={scopes} onChoose={setInto} />
            <Field label="File">
              <input
                ref={chooser}
                type="file"
                accept=".json"
                onChange={({ currentTarget }) => setFile(currentTarget.files?.[0])}
              />
            </Field>
          </div>
        </Panel>
        <Panel title="Export">
          <form
            class="stack"
            onSubmit={(event) => {
              event.preventDefault();
              download(textOf(new FormData(event.currentTarget), "vhost")).catch((error: Error) =>
                showToast(error.message),
              );
            }}
          >
            <p class="muted">
              All but the messages. That of the whole cluster has the users' password hashes, so keep it safe.
            </p>
            <Choice label="Export" name="vhost" options={scopes} />
            <footer class="actions">
              <button type="submit">Download</button>
            </footer>
          </form>
        </Panel>
      </div>
      {file && (
        <ImportPreview key={`${into} ${file.name} ${file.lastModified}`} file={file} into={into} onDone={forgetFile} />
      )}
    </>
  );
}

async function preview(file: File, into: string): Promise<SectionPreview[]> {
  // The broker's own check comes first, so that a malformed file is refused in its words.
  await send("POST", `dry-run/${pathOf(into)}`, file);
  const [text, existing] = await Promise.all([file.text(), getJson<Record<string, unknown>>(pathOf(into))]);
  return previewOf(JSON.parse(text), existing, into !== "");
}

function ImportPreview({ file, into, onDone }: { file: File; into: string; onDone: () => void }): VNode {
  const [sections, setSections] = useState<SectionPreview[] | undefined>(undefined);
  const [failure, setFailure] = useState<Pick<ApiFailure, "message"> & Partial<ApiFailure>>();
  const [isBusy, setBusy] = useState(false);
  useEffect(() => void preview(file, into).then(setSections, setFailure), [file, into]);

  const total = (part: "added" | "changed"): number =>
    (sections ?? []).reduce((sum, section) => sum + section[part].length, 0);
  const apply = async (): Promise<void> => {
    setBusy(true);
    await send("POST", pathOf(into), file);
    showToast(`Imported ${file.name}.`);
    refreshAll();
    onDone();
  };
  return (
    <Panel title="Preview">
      {failure ? (
        <Notice tone="bad">
          {visible(failure.message)}
          <ul>
            {failure.refusals?.slice(0, MAX_REFUSALS_SHOWN).map((refusal) => (
              <li key={refusal}>{visible(refusal)}</li>
            ))}
          </ul>
        </Notice>
      ) : !sections ? (
        <p class="empty">Checking…</p>
      ) : (
        <>
          <Table
            rows={sections}
            keyOf={({ section }) => section}
            columns={[
              { title: "Kind", cell: ({ section }) => spaced(section) },
              { title: "New", cell: ({ added }) => <SomeNames of={added} /> },
              { title: "Changed", cell: ({ changed }) => <SomeNames of={changed} /> },
              { title: "Unchanged", kind: "number", cell: ({ unchangedCount }) => whole(unchangedCount) },
            ]}
          />
          <footer class="actions">
            <span class="muted">
              It adds {counted(total("added"), "object")}, changes {whole(total("changed"))} and deletes none.
            </span>
            <button type="button" class="primary" disabled={isBusy} onClick={() => apply().catch(setFailure)}>
              Import
            </button>
          </footer>
        </>
      )}
    </Panel>
  );
}

function SomeNames({ of: names }: { of: readonly string[] }): VNode {
  const more = names.length > MAX_NAMES_SHOWN ? ", …" : "";
  return (
    <>
      {whole(names.length)}
      <small>{visible(names.slice(0, MAX_NAMES_SHOWN).join(", ")) + more}</small>
    </>
  );
}
