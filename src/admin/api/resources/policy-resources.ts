// Policies and parameters. Only an administrator reaches those of a vhost in which it has no permission.
import type { Broker } from "../../../broker/broker.ts";
import { declareParameter, declarePolicy, OPERATOR_POLICY } from "../../../broker/definitions/declarations.ts";
import { globalParametersOf, parametersOf, policyJson } from "../../../broker/definitions/export.ts";
import { parameterShape, policyShape } from "../../../broker/definitions/shapes.ts";
import type { Policy } from "../../../catalog/records.ts";
import { flatMapLazily, mapLazily } from "../../../primitives/slices.ts";
import { parse } from "../errors.ts";
import type { Visitor } from "../visitor.ts";
import type { Resource } from "./resource.ts";

export function policyResources(broker: Broker): Resource[] {
  const parameters = (visitor: Visitor): ReturnType<typeof parametersOf> =>
    visitor
      .vhosts("administrator")
      .flatMap(parametersOf)
      .filter(({ component }) => !visitor.has("component") || component === visitor.param("component"));

  return [
    { ...policyResource("/policies", false), writers: "policymaker" },
    policyResource("/operator-policies", true),
    {
      url: "/parameters/:component/:vhost/:parameter",
      readers: "policymaker",
      listUrls: ["/parameters", "/parameters/:component", "/parameters/:component/:vhost"],
      list: parameters,
      find: (visitor) => parameters(visitor).find(({ name }) => name === visitor.param("parameter")),
      put(visitor, body) {
        const { value } = parse(parameterShape, body);
        return [declareParameter(visitor.vhost().name, visitor.param("component"), visitor.param("parameter"), value)];
      },
      remove: (visitor) =>
        visitor.param("component") === OPERATOR_POLICY
          ? { kind: "delete-policy", vhost: visitor.vhost().name, name: visitor.param("parameter"), isOperator: true }
          : { kind: "update-vhost", name: visitor.vhost().name, limits: {} },
    },
    {
      url: "/global-parameters/:parameter",
      readers: "policymaker",
      writers: "policymaker",
      listUrls: ["/global-parameters"],
      list: () => globalParametersOf(broker.catalog),
      find: (visitor) => broker.catalog.parameters.get(visitor.param("parameter")),
      put: (visitor, body) => [
        { kind: "put-parameter", name: visitor.param("parameter"), value: parse(parameterShape, body).value },
      ],
      remove: (visitor) => ({ kind: "delete-parameter", name: visitor.param("parameter") }),
    },
  ];
}

function policyResource(base: string, isOperator: boolean): Resource {
  const set = isOperator ? "operatorPolicies" : "policies";
  const identityIn = (visitor: Visitor): Pick<Policy, "vhost" | "name" | "isOperator"> => ({
    vhost: visitor.vhost("administrator").name,
    name: visitor.param("policy"),
    isOperator,
  });
  return {
    url: `${base}/:vhost/:policy`,
    readers: "management",
    listUrls: [base, `${base}/:vhost`],
    list: (visitor) =>
      flatMapLazily(visitor.vhosts("administrator"), (vhost) => mapLazily(vhost[set].values(), policyJson)),
    find(visitor) {
      const policy = visitor.vhost("administrator")[set].get(visitor.param("policy"));
      return policy && policyJson(policy);
    },
    put: (visitor, body) => [declarePolicy(identityIn(visitor), parse(policyShape, body))],
    remove: (visitor) => ({ kind: "delete-policy", ...identityIn(visitor) }),
  };
}
