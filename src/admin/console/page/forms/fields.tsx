// The fields keep their own values, which are read from the form when it is submitted.
import type { ComponentChildren, InputHTMLAttributes, VNode } from "preact";
import { useId, useState } from "preact/hooks";
import { getJson } from "../api/requests.ts";
import type { ApiPage } from "../api/shapes.ts";
import { visible } from "../parts/text.tsx";
import { address, queryString } from "../state/address.ts";

const MAX_SUGGESTIONS = 20;

export function textOf(form: FormData, name: string): string {
  return String(form.get(name) ?? "");
}

export function Field({ label, hint, children }: { label: string; hint?: string; children: ComponentChildren }): VNode {
  return (
    <div class="field">
      {/* biome-ignore lint/a11y/noLabelWithoutControl: the control is among the children. */}
      <label>
        <span>{label}</span>
        {children}
      </label>
      {hint && <small>{hint}</small>}
    </div>
  );
}

type TextFieldProps = { readonly label: string; readonly hint?: string } & InputHTMLAttributes<HTMLInputElement>;

export function TextField({ label, hint, ...input }: TextFieldProps): VNode {
  return (
    <Field label={label} hint={hint}>
      <input autocomplete="off" autocapitalize="none" spellcheck={false} {...input} />
    </Field>
  );
}

interface ChoiceProps {
  readonly label: string;
  readonly name: string;
  /** Values, or values with their labels. */
  readonly options: readonly (string | readonly [string, string])[];
  readonly initial?: string;
  readonly onChoose?: (value: string) => void;
}

export function Choice({ label, name, options, initial, onChoose }: ChoiceProps): VNode {
  const pairs = options.map((option) => (typeof option === "string" ? [option, option] : option));
  const [chosen, setChosen] = useState(initial);
  const choose = (value: string): void => {
    setChosen(value);
    onChoose?.(value);
  };
  return (
    <Field label={label}>
      <select
        name={name}
        aria-label={label}
        value={(pairs.find(([value]) => value === chosen) ?? pairs[0])?.[0]}
        onChange={({ currentTarget }) => choose(currentTarget.value)}
      >
        {pairs.map(([value, text = ""]) => (
          <option key={value} value={value}>
            {visible(text)}
          </option>
        ))}
      </select>
    </Field>
  );
}

/** Starts at the vhost that the list behind the dialog shows. */
export function VhostChoice({ among }: { among: readonly string[] }): VNode {
  return <Choice label="Vhost" name="vhost" options={among} initial={address.value.params.get("vhost") ?? "/"} />;
}

export function Check(props: { label: string; name: string; value?: string; initial?: boolean }): VNode {
  return (
    <label class="check">
      <input type="checkbox" name={props.name} value={props.value ?? "on"} defaultChecked={props.initial} />{" "}
      {props.label}
    </label>
  );
}

interface NameFieldProps {
  readonly label: string;
  readonly name: string;
  /** The route that lists such objects. */
  readonly listPath: string;
}

/** The name of an object that exists. The broker suggests a few that contain what has been typed. */
export function NameField({ label, name, listPath }: NameFieldProps): VNode {
  const id = useId();
  const [suggestions, setSuggestions] = useState<readonly string[]>([]);
  const suggest = async ({ currentTarget: input }: { currentTarget: HTMLInputElement }): Promise<void> => {
    const typed = input.value;
    const query = queryString({ name: typed, page: 1, page_size: MAX_SUGGESTIONS, columns: "name" });
    const page = await getJson<ApiPage<{ name: string }>>(listPath + query).catch(() => undefined);
    if (input.value === typed) setSuggestions(page?.items.flatMap((item) => item.name || []) ?? []);
  };
  return (
    <>
      <TextField label={label} name={name} list={id} required onFocus={suggest} onInput={suggest} />
      <datalist id={id}>
        {suggestions.map((suggestion) => (
          <option key={suggestion} value={suggestion} />
        ))}
      </datalist>
    </>
  );
}
