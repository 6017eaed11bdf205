// Vhosts, users, their permissions and their limits.
import { z } from "zod";
import type { Broker } from "../../../broker/broker.ts";
import { declareUser, declareVhost, grantEverything } from "../../../broker/definitions/declarations.ts";
import { userJson, vhostJson } from "../../../broker/definitions/export.ts";
import * as shapes from "../../../broker/definitions/shapes.ts";
import type { Command } from "../../../catalog/commands.ts";
import type { NamedLimits, UserRecord } from "../../../catalog/records.ts";
import type { Vhost } from "../../../catalog/topology.ts";
import { flatMapLazily, mapLazily } from "../../../primitives/slices.ts";
import { found, HttpError, parse } from "../errors.ts";
import type { RowMaker } from "../listing.ts";
import type { Reports } from "../reports/reports.ts";
import type { Requester } from "../requester.ts";
import { refuseIfProtected } from "./protection-routes.ts";
import type { CatalogResource } from "./resource.ts";

const userWithPermissions = shapes.userShape.extend({
  permissions: shapes.objectOf(z.record(z.string(), shapes.permissionShape)),
});
/** RabbitMQ's own console sends `default_queue_type` under this name. */
const oldTypeShape = z.looseObject({ defaultqueuetype: z.unknown().optional() });
const limitShape = z.object({ value: shapes.whole });

export function accessResources(broker: Broker, reports: Reports): CatalogResource[] {
  const userIn = (requester: Requester): UserRecord =>
    found(broker.catalog.user(requester.param("user")), `user '${requester.param("user")}'`);
  const grantIn = (requester: Requester): { vhost: string; user: string } => ({
    vhost: requester.vhost().name,
    user: userIn(requester).name,
  });
  const grants = (requester: Requester, of: (vhost: Vhost) => Iterable<{ user: string }>): Iterable<object> => {
    const wanted = requester.has("user") ? userIn(requester).name : undefined;
    return flatMapLazily(flatMapLazily(requester.vhosts(), of), (grant) =>
      (wanted ?? grant.user) === grant.user ? [grant] : [],
    );
  };
  const topicGrants = (requester: Requester): Iterable<object> =>
    grants(requester, (vhost) => vhost.topicPermissions.values());
  const vhostRow = ({ record }: Vhost): object => vhostJson(record, broker.settings.default_queue_type);

  return [
    {
      url: "/vhosts/:vhost",
      readers: "management",
      listUrls: ["/vhosts"],
      list: (requester) => mapLazily(requester.vhosts(), vhostRow),
      describe: (rows: { name: string }[], request) =>
        reports.describeVhosts(rows, request && reports.gridsOf(request)) as Promise<RowMaker<object>>,
      find: (requester) => broker.catalog.vhost(requester.param("vhost")) && vhostRow(requester.vhost()),
      put(requester, body) {
        const name = requester.param("vhost");
        const given = parse(oldTypeShape, body);
        const fields = { default_queue_type: given.defaultqueuetype, ...given };
        const commands = declareVhost(name, parse(shapes.vhostShape.omit({ limits: true }), fields));
        const { grantee } = requester;
        if (broker.catalog.vhost(name) || grantee === undefined) return commands;
        return [...commands, grantEverything(name, grantee)];
      },
      remove(requester) {
        const command = { kind: "delete-vhost", name: requester.param("vhost") } as const;
        const refusal = broker.catalog.preview(command)?.refusal;
        if (refusal) throw new HttpError(412, refusal.explanation);
        return command;
      },
    },
    {
      url: "/users/:user",
      listUrls: ["/users"],
      list: () => mapLazily(broker.catalog.users(), userJson),
      find: (requester) => broker.catalog.user(requester.param("user")) && userJson(userIn(requester)),
      put(requester, body) {
        const user = requester.param("user");
        refuseIfProtected(broker.catalog.user(user));
        const { permissions, ...fields } = parse(userWithPermissions, body);
        const granted = Object.entries(permissions).map(([vhost, patterns]): Command => {
          found(broker.catalog.vhost(vhost), `vhost '${vhost}'`);
          return { kind: "put-permission", vhost, user, ...patterns };
        });
        return [declareUser(broker, user, fields), ...granted];
      },
      remove(requester) {
        refuseIfProtected(userIn(requester));
        return { kind: "delete-user", name: requester.param("user") };
      },
    },
    {
      url: "/permissions/:vhost/:user",
      noun: "permission",
      listUrls: ["/permissions", "/vhosts/:vhost/permissions", "/users/:user/permissions"],
      list: (requester) => grants(requester, (vhost) => vhost.permissions.values()),
      find: (requester) => requester.vhost().permissions.get(requester.param("user")),
      put: (requester, body) => [
        { kind: "put-permission", ...grantIn(requester), ...parse(shapes.permissionShape, body) },
      ],
      remove: (requester) => ({ kind: "delete-permission", ...grantIn(requester) }),
    },
    {
      url: "/topic-permissions/:vhost/:user",
      noun: "topic permission",
      listUrls: ["/topic-permissions", "/vhosts/:vhost/topic-permissions", "/users/:user/topic-permissions"],
      list: topicGrants,
      find: (requester) => unlessEmpty([...topicGrants(requester)]),
      put: (requester, body) => [
        { kind: "put-topic-permission", ...grantIn(requester), ...parse(shapes.topicPermissionShape, body) },
      ],
      remove: (requester) => ({ kind: "delete-topic-permission", ...grantIn(requester) }),
    },
    {
      url: "/topic-permissions/:vhost/:user/:exchange",
      noun: "topic permission",
      listUrls: [],
      list: topicGrants,
      find: (requester) =>
        unlessEmpty(
          [...topicGrants(requester)].filter((of) => "exchange" in of && of.exchange === requester.param("exchange")),
        ),
      put(requester, body) {
        const patterns = parse(shapes.topicPermissionShape.omit({ exchange: true }), body);
        return [
          { kind: "put-topic-permission", ...grantIn(requester), exchange: requester.param("exchange"), ...patterns },
        ];
      },
      remove: (requester) => ({
        kind: "delete-topic-permission",
        ...grantIn(requester),
        exchange: requester.param("exchange"),
      }),
    },
    {
      ...limitResource("vhost", (requester) => requester.vhosts().map(({ record }) => record)),
      readers: "management",
    },
    limitResource("user", (requester) => (requester.has("user") ? [userIn(requester)] : [...broker.catalog.users()])),
  ];
}

function unlessEmpty(rows: object[]): object[] | undefined {
  return rows.length > 0 ? rows : undefined;
}

/** The limits of vhosts or of users. `all` returns the one that the path names, or all if it names none. */
function limitResource(
  owner: "vhost" | "user",
  all: (requester: Requester) => { readonly name: string; readonly limits?: NamedLimits<string> }[],
): CatalogResource {
  const entries = (requester: Requester): [string, number | undefined][] =>
    Object.entries(all(requester)[0]?.limits ?? {});
  const set = (requester: Requester, value?: number): Command => ({
    kind: `set-${owner}-limit`,
    name: requester.param(owner),
    limit: requester.param("limit"),
    value,
  });
  return {
    url: `/${owner}-limits/:${owner}/:limit`,
    listUrls: [`/${owner}-limits`, `/${owner}-limits/:${owner}`],
    list: (requester) =>
      flatMapLazily(all(requester), ({ name, limits = {} }) =>
        Object.keys(limits).length > 0 ? [{ [owner]: name, value: limits }] : [],
      ),
    find: (requester) =>
      entries(requester).flatMap(([name, value]) => (name === requester.param("limit") ? { value } : []))[0],
    put: (requester, body) => [set(requester, parse(limitShape, body).value)],
    remove: (requester) => set(requester),
  };
}
