import type { VNode } from "preact";
import { Choice, TextField, textOf } from "../forms/fields.tsx";
import { localTime } from "../parts/text.tsx";
import { address, setParams } from "../state/address.ts";
import { useStore } from "../state/store.ts";
import type { SearchTerms } from "./shapes.ts";

/** A field named "contains" would hide the form element's own method of that name. */
const TEXT_FIELD = "text";
const TIMES = ["since", "until"];
const FILTERS = ["contains", "header", "routing_key", "reason", "origin", "state", ...TIMES];
const ANY = ["", "any"] as const;
const REASONS = [ANY, "rejected", "expired", "maxlen", ["delivery_limit", "delivery limit"]] as const;
const STATES = [ANY, "ready", "unacknowledged", "delayed", ["dead_letter", "dead letter"]] as const;

/** The search is in the address, so that it can be reloaded and passed on. */
export function useSearchTerms(): SearchTerms {
  const { params } = useStore(address);
  return Object.fromEntries([...params].filter(([name]) => FILTERS.includes(name)));
}

export function SearchForm({ terms, onSearch }: { terms: SearchTerms; onSearch: () => void }): VNode {
  const search = (form: FormData): void => {
    const given = FILTERS.map((name) => {
      const text = textOf(form, name === "contains" ? TEXT_FIELD : name);
      return [name, text && TIMES.includes(name) ? new Date(text).toISOString() : text];
    });
    setParams({ ...Object.fromEntries(given), cursor: undefined });
    onSearch();
  };
  const timeField = (label: string, name: string): VNode => {
    const time = terms[name];
    return (
      <TextField label={label} name={name} type="datetime-local" step={1} defaultValue={time && localTime(time)} />
    );
  };
  return (
    <form
      class="search"
      onSubmit={(event) => {
        event.preventDefault();
        search(new FormData(event.currentTarget));
      }}
    >
      <div class="toolbar">
        <input
          type="search"
          name={TEXT_FIELD}
          placeholder="Text in the body"
          aria-label="Text in the body"
          defaultValue={terms.contains}
        />
        <button type="submit" class="primary">
          Search
        </button>
      </div>
      <details open={Object.keys(terms).some((name) => name !== "contains") || undefined}>
        <summary>More filters</summary>
        <div class="filters">
          <TextField label="Header" name="header" placeholder="name or name=value" defaultValue={terms.header} />
          <TextField label="Routing key" name="routing_key" defaultValue={terms.routing_key} />
          <Choice label="Reason of death" name="reason" options={REASONS} initial={terms.reason} />
          <TextField label="Died in queue" name="origin" defaultValue={terms.origin} />
          <Choice label="State" name="state" options={STATES} initial={terms.state} />
          {timeField("Entered since", "since")}
          {timeField("Entered before", "until")}
        </div>
      </details>
    </form>
  );
}
