// Policies and parameters. Only an administrator reaches those of a vhost in which it has no permission.
import type { Broker } from "../../../broker/broker.ts";
import { declareParameter, declarePolicy, OPERATOR_POLICY } from "../../../broker/definitions/declarations.ts";
import { globalParametersOf, parametersOf, policyJson } from "../../../broker/definitions/export.ts";
import { parameterShape, policyShape } from "../../../broker/definitions/shapes.ts";
import type { Policy } from "../../../catalog/records.ts";
import { flatMapLazily, mapLazily } from "../../../primitives/slices.ts";
import { parse } from "../errors.ts";
import type { Requester } from "../requester.ts";
import type { CatalogResource } from "./resource.ts";

export function policyResources(broker: Broker): CatalogResource[] {
  const parameters = (requester: Requester): ReturnType<typeof parametersOf> =>
    requester
      .vhosts("administrator")
      .flatMap(parametersOf)
      .filter(({ component }) => !requester.has("component") || component === requester.param("component"));

  return [
    { ...policyResource("/policies", false), writers: "policymaker" },
    policyResource("/operator-policies", true),
    {
      url: "/parameters/:component/:vhost/:parameter",
      readers: "policymaker",
      listUrls: ["/parameters", "/parameters/:component", "/parameters/:component/:vhost"],
      list: parameters,
      find: (requester) => parameters(requester).find(({ name }) => name === requester.param("parameter")),
      put(requester, body) {
        const { value } = parse(parameterShape, body);
        return [
          declareParameter(requester.vhost().name, requester.param("component"), requester.param("parameter"), value),
        ];
      },
      remove: (requester) =>
        requester.param("component") === OPERATOR_POLICY
          ? {
              kind: "delete-policy",
              vhost: requester.vhost().name,
              name: requester.param("parameter"),
              isOperator: true,
            }
          : { kind: "update-vhost", name: requester.vhost().name, limits: {} },
    },
    {
      url: "/global-parameters/:parameter",
      readers: "policymaker",
      writers: "policymaker",
      listUrls: ["/global-parameters"],
      list: () => globalParametersOf(broker.catalog),
      find: (requester) => broker.catalog.parameters.get(requester.param("parameter")),
      put: (requester, body) => [
        { kind: "put-parameter", name: requester.param("parameter"), value: parse(parameterShape, body).value },
      ],
      remove: (requester) => ({ kind: "delete-parameter", name: requester.param("parameter") }),
    },
  ];
}

function policyResource(base: string, isOperator: boolean): CatalogResource {
  const set = isOperator ? "operatorPolicies" : "policies";
  const identityIn = (requester: Requester): Pick<Policy, "vhost" | "name" | "isOperator"> => ({
    vhost: requester.vhost("administrator").name,
    name: requester.param("policy"),
    isOperator,
  });
  return {
    url: `${base}/:vhost/:policy`,
    readers: "management",
    listUrls: [base, `${base}/:vhost`],
    list: (requester) =>
      flatMapLazily(requester.vhosts("administrator"), (vhost) => mapLazily(vhost[set].values(), policyJson)),
    find(requester) {
      const policy = requester.vhost("administrator")[set].get(requester.param("policy"));
      return policy && policyJson(policy);
    },
    put: (requester, body) => [declarePolicy(identityIn(requester), parse(policyShape, body))],
    remove: (requester) => ({ kind: "delete-policy", ...identityIn(requester) }),
  };
}
