import type { VNode } from "preact";
import { size } from "../../../diagnosis/figures.ts";
import type { ApiNode } from "../api/shapes.ts";
import { minor, numberColumn, textColumn } from "../parts/columns.tsx";
import { Heading } from "../parts/layout.tsx";
import { NodeLink } from "../parts/links.tsx";
import { PagedList } from "../parts/paged-list.tsx";
import { timeSpan } from "../parts/text.tsx";
import { NodeState } from "./node-page.tsx";

export function NodeList(): VNode {
  return (
    <>
      <Heading title="Nodes" />
      <PagedList<ApiNode>
        path="nodes"
        noun="node"
        keyOf={({ name }) => name}
        columns={[
          { title: "Name", sort: "name", kind: "main", cell: ({ name }) => <NodeLink name={name} /> },
          { title: "State", sort: "running", cell: (node) => <NodeState of={node} /> },
          minor(textColumn("Version", "weir_version")),
          numberColumn("Memory", "mem_used", size),
          minor(numberColumn("Watermark", "mem_limit", size)),
          numberColumn("Disk free", "disk_free", size),
          minor(numberColumn("Connections", "sockets_used")),
          minor(numberColumn("Up for", "uptime", timeSpan)),
        ]}
      />
    </>
  );
}
