import type { VNode } from "preact";
import { counted } from "../../../diagnosis/figures.ts";
import type { ApiMessageGroup, ApiMessageGroups } from "../api/shapes.ts";
import { numberColumn } from "../parts/columns.tsx";
import { Panel } from "../parts/layout.tsx";
import { Table } from "../parts/table.tsx";
import { Muted, Name } from "../parts/text.tsx";

export function LargestGroups({ of: { count, largest } }: { of: ApiMessageGroups }): VNode {
  return (
    <Panel title={count > largest.length ? `Largest of ${counted(count, "group")}` : "Groups"}>
      <Table<ApiMessageGroup>
        rows={largest}
        keyOf={({ name }) => name ?? ""}
        columns={[
          {
            title: "Group",
            kind: "main",
            cell: ({ name }) => (name === null ? <Muted>without the header</Muted> : <Name of={name} />),
          },
          numberColumn("Ready", "messages_ready"),
          numberColumn("In progress", "messages_in_progress"),
        ]}
      />
    </Panel>
  );
}
