import type { ComponentChildren, VNode } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { Notice } from "../parts/layout.tsx";
import { visible } from "../parts/text.tsx";
import { address } from "../state/address.ts";
import { refreshAll } from "../state/polling.ts";
import { Store, useStore } from "../state/store.ts";

const TOAST_MS = 6000;

/** The open dialog is kept outside the page, so that no refresh of the row that opened it can move or close it. */
const content = new Store<VNode | undefined>(undefined);
const toast = new Store<{ text: string } | undefined>(undefined);
address.subscribe(closeDialog);

export function closeDialog(): void {
  document.querySelector("dialog")?.close();
}

export function showToast(text: string): void {
  toast.set({ text });
}

interface ActionProps {
  readonly label: string;
  readonly kind?: "primary" | "danger" | "quiet";
  readonly disabled?: boolean;
  /** What the dialog shows. */
  readonly children: VNode;
}

/** A button that opens a dialog. */
export function Action({ label, kind, disabled, children }: ActionProps): VNode {
  return (
    <button type="button" class={kind} disabled={disabled} onClick={() => content.set(children)}>
      {label}
    </button>
  );
}

export function DialogHost(): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const [shown, told] = [useStore(content), useStore(toast)];
  useLayoutEffect(() => void (shown && dialog.current?.showModal()), [shown]);
  useLayoutEffect(() => () => content.set(undefined), []);
  useEffect(() => {
    const timer = setTimeout(() => toast.set(undefined), TOAST_MS);
    return () => clearTimeout(timer);
  }, [told]);
  return (
    <>
      <dialog
        ref={dialog}
        aria-labelledby="dialog-title"
        onClose={({ currentTarget }) => currentTarget.open || content.set(undefined)}
      >
        {shown}
      </dialog>
      <output class="toast">{told && visible(told.text)}</output>
    </>
  );
}

interface DialogFormProps {
  readonly title: string;
  /** The label of the button that submits. */
  readonly verb: string;
  readonly isDestructive?: boolean;
  /** False while the form cannot say yet what it would do. */
  readonly isReady?: boolean;
  /** Resolves to what the user is told as the dialog closes. If that is nothing, it stays open. */
  readonly onSubmit: (form: FormData) => Promise<string | undefined>;
  readonly children: ComponentChildren;
}

/** A refusal shows in the form, which keeps what was typed. */
export function DialogForm(props: DialogFormProps): VNode {
  const { title, verb, isDestructive, isReady = true, onSubmit, children } = props;
  const [refusal, setRefusal] = useState("");
  const [isBusy, setBusy] = useState(false);
  const submit = async (form: HTMLFormElement): Promise<void> => {
    if (isBusy) return;
    setBusy(true);
    setRefusal("");
    try {
      const outcome = await onSubmit(new FormData(form));
      if (outcome === undefined) return;
      if (form.isConnected) closeDialog();
      showToast(outcome);
    } catch (error) {
      if (form.isConnected) setRefusal((error as Error).message);
      else showToast(`${title}: ${(error as Error).message}`);
    } finally {
      setBusy(false);
      refreshAll();
    }
  };
  return (
    <form
      class="stack"
      onSubmit={(event) => {
        event.preventDefault();
        void submit(event.currentTarget);
      }}
    >
      <h2 id="dialog-title">{visible(title)}</h2>
      {children}
      {refusal && <Notice tone="bad">{visible(refusal)}</Notice>}
      <footer class="actions">
        <button type="button" onClick={closeDialog}>
          Cancel
        </button>
        <button
          type="submit"
          class={isDestructive ? "primary danger" : "primary"}
          disabled={!isReady}
          aria-busy={isBusy}
          onClick={ignoreDoubleClick}
        >
          {verb}
        </button>
      </footer>
    </form>
  );
}

/** A form may first count and then ask to confirm, with the same button. One double click must not do both. */
function ignoreDoubleClick(event: MouseEvent): void {
  if (event.detail > 1) event.preventDefault();
}
