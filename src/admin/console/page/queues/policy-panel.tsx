import type { VNode } from "preact";
import type { ApiDestination, ApiQueue } from "../api/shapes.ts";
import { Facts, Panel } from "../parts/layout.tsx";
import { PolicyLink } from "../parts/links.tsx";
import { Table } from "../parts/table.tsx";
import { Pairs, spaced, visible } from "../parts/text.tsx";

interface PolicyPanelProps {
  readonly of: ApiDestination;
  readonly unapplied: ApiQueue["unapplied_policies"];
}

export function PolicyPanel({ of, unapplied }: PolicyPanelProps): VNode {
  const { vhost, policy, operator_policy: operatorPolicy } = of;
  return (
    <>
      <Panel title="In effect">
        <Facts
          of={{
            Policy: policy ? <PolicyLink vhost={vhost} name={policy} /> : "none",
            "Operator policy": operatorPolicy ? <PolicyLink vhost={vhost} name={operatorPolicy} isOperator /> : "none",
            "From policies": <Pairs of={of.effective_policy_definition} />,
            "From its arguments": <Pairs of={of.arguments} />,
          }}
        />
      </Panel>
      {unapplied.length > 0 && (
        <Panel title="Policies that match the name and do not apply">
          <Table
            rows={unapplied}
            keyOf={({ kind, name }) => [kind, name]}
            columns={[
              {
                title: "Name",
                cell: ({ name, kind }) => <PolicyLink vhost={vhost} name={name} isOperator={kind !== "policy"} />,
              },
              { title: "Kind", cell: ({ kind }) => spaced(kind) },
              { title: "Reason", kind: "main", cell: ({ reason }) => visible(reason) },
            ]}
          />
        </Panel>
      )}
    </>
  );
}
