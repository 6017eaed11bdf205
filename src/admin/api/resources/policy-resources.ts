// Policies and parameters. Only an administrator reaches those of a vhost in which it has no permission.
import type { Broker } from "../../../broker/broker.ts";
import {
  declareParameter,
  declarePolicy,
  OPERATOR_POLICY,
  SHOVEL_COMPONENT,
} from "../../../broker/definitions/declarations.ts";
import { globalParametersOf, parametersOf, policyJson } from "../../../broker/definitions/export.ts";
import { parameterShape, policyShape } from "../../../broker/definitions/shapes.ts";
import { missingPasswordIn } from "../../../broker/shovels/parameters.ts";
import type { Policy } from "../../../catalog/records.ts";
import { flatMapLazily, mapLazily } from "../../../primitives/slices.ts";
import { HttpError, parse } from "../errors.ts";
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
        const [component, name] = [requester.param("component"), requester.param("parameter")];
        const command = declareParameter(broker.catalog, requester.vhost().name, component, name, value);
        // An import accepts such a shovel, so that a backup can be restored as a whole.
        const missingPassword = command.kind === "put-shovel" && missingPasswordIn(command.value);
        if (missingPassword) throw new HttpError(400, missingPassword);
        return [command];
      },
      remove(requester) {
        const [vhost, name] = [requester.vhost().name, requester.param("parameter")];
        const component = requester.param("component");
        if (component === OPERATOR_POLICY) return { kind: "delete-policy", vhost, name, isOperator: true };
        if (component === SHOVEL_COMPONENT) return { kind: "delete-shovel", vhost, name };
        return { kind: "update-vhost", name: vhost, limits: {} };
      },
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
