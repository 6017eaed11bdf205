// Vhosts, users, their permissions and their limits.
import { z } from "zod";
import type { Broker } from "../../../broker/broker.ts";
import { declareUser, declareVhost, grantEverything } from "../../../broker/definitions/declarations.ts";
import { userJson, vhostJson } from "../../../broker/definitions/export.ts";
import * as shapes from "../../../broker/definitions/shapes.ts";
import type { Command } from "../../../catalog/commands.ts";
import type { Limits, UserRecord } from "../../../catalog/records.ts";
import type { Vhost } from "../../../catalog/topology.ts";
import { flatMapLazily, mapLazily } from "../../../primitives/slices.ts";
import { found, HttpError, parse } from "../errors.ts";
import type { RowMaker } from "../listing.ts";
import type { Reports } from "../reports/reports.ts";
import type { Visitor } from "../visitor.ts";
import { refuseIfProtected } from "./protection-routes.ts";
import type { Resource } from "./resource.ts";

const userWithPermissions = shapes.userShape.extend({
  permissions: shapes.objectOf(z.record(z.string(), shapes.permissionShape)),
});
/** The name that RabbitMQ's own console sends. */
const oldTypeShape = z.looseObject({ defaultqueuetype: z.unknown().optional() });
const limitShape = z.object({ value: shapes.whole });

export function accessResources(broker: Broker, reports: Reports): Resource[] {
  const userIn = (visitor: Visitor): UserRecord =>
    found(broker.catalog.user(visitor.param("user")), `user '${visitor.param("user")}'`);
  const grantIn = (visitor: Visitor): { vhost: string; user: string } => ({
    vhost: visitor.vhost().name,
    user: userIn(visitor).name,
  });
  const grants = (visitor: Visitor, of: (vhost: Vhost) => Iterable<{ user: string }>): Iterable<object> => {
    const wanted = visitor.has("user") ? userIn(visitor).name : undefined;
    return flatMapLazily(flatMapLazily(visitor.vhosts(), of), (grant) =>
      (wanted ?? grant.user) === grant.user ? [grant] : [],
    );
  };
  const topicGrants = (visitor: Visitor): Iterable<object> =>
    grants(visitor, (vhost) => vhost.topicPermissions.values());
  const vhostRow = ({ record }: Vhost): object => vhostJson(record, broker.options.settings.default_queue_type);

  return [
    {
      url: "/vhosts/:vhost",
      readers: "management",
      listUrls: ["/vhosts"],
      list: (visitor) => mapLazily(visitor.vhosts(), vhostRow),
      describe: (rows: { name: string }[]) => reports.describeVhosts(rows) as Promise<RowMaker<object>>,
      find: (visitor) => broker.catalog.vhost(visitor.param("vhost")) && vhostRow(visitor.vhost()),
      put(visitor, body) {
        const name = visitor.param("vhost");
        const given = parse(oldTypeShape, body);
        const fields = { default_queue_type: given.defaultqueuetype, ...given };
        const commands = declareVhost(name, parse(shapes.vhostShape.omit({ limits: true }), fields));
        if (broker.catalog.vhost(name)) return commands;
        return [...commands, grantEverything(name, visitor.user.name)];
      },
      remove(visitor) {
        const command = { kind: "delete-vhost", name: visitor.param("vhost") } as const;
        const refusal = broker.catalog.preview(command)?.refusal;
        if (refusal) throw new HttpError(412, refusal.explanation);
        return command;
      },
    },
    {
      url: "/users/:user",
      listUrls: ["/users"],
      list: () => mapLazily(broker.catalog.users(), userJson),
      find: (visitor) => broker.catalog.user(visitor.param("user")) && userJson(userIn(visitor)),
      put(visitor, body) {
        const user = visitor.param("user");
        refuseIfProtected(broker.catalog.user(user));
        const { permissions, ...fields } = parse(userWithPermissions, body);
        const granted = Object.entries(permissions).map(([vhost, patterns]): Command => {
          found(broker.catalog.vhost(vhost), `vhost '${vhost}'`);
          return { kind: "put-permission", vhost, user, ...patterns };
        });
        return [declareUser(broker, user, fields), ...granted];
      },
      remove(visitor) {
        refuseIfProtected(userIn(visitor));
        return { kind: "delete-user", name: visitor.param("user") };
      },
    },
    {
      url: "/permissions/:vhost/:user",
      noun: "permission",
      listUrls: ["/permissions", "/vhosts/:vhost/permissions", "/users/:user/permissions"],
      list: (visitor) => grants(visitor, (vhost) => vhost.permissions.values()),
      find: (visitor) => visitor.vhost().permissions.get(visitor.param("user")),
      put: (visitor, body) => [{ kind: "put-permission", ...grantIn(visitor), ...parse(shapes.permissionShape, body) }],
      remove: (visitor) => ({ kind: "delete-permission", ...grantIn(visitor) }),
    },
    {
      url: "/topic-permissions/:vhost/:user",
      noun: "topic permission",
      listUrls: ["/topic-permissions", "/vhosts/:vhost/topic-permissions", "/users/:user/topic-permissions"],
      list: topicGrants,
      find: (visitor) => unlessEmpty([...topicGrants(visitor)]),
      put: (visitor, body) => [
        { kind: "put-topic-permission", ...grantIn(visitor), ...parse(shapes.topicPermissionShape, body) },
      ],
      remove: (visitor) => ({ kind: "delete-topic-permission", ...grantIn(visitor) }),
    },
    {
      url: "/topic-permissions/:vhost/:user/:exchange",
      noun: "topic permission",
      listUrls: [],
      list: topicGrants,
      find: (visitor) =>
        unlessEmpty(
          [...topicGrants(visitor)].filter((of) => "exchange" in of && of.exchange === visitor.param("exchange")),
        ),
      put(visitor, body) {
        const patterns = parse(shapes.topicPermissionShape.omit({ exchange: true }), body);
        return [
          { kind: "put-topic-permission", ...grantIn(visitor), exchange: visitor.param("exchange"), ...patterns },
        ];
      },
      remove: (visitor) => ({
        kind: "delete-topic-permission",
        ...grantIn(visitor),
        exchange: visitor.param("exchange"),
      }),
    },
    {
      ...limitResource("vhost", (visitor) => visitor.vhosts().map(({ record }) => record)),
      readers: "management",
    },
    limitResource("user", (visitor) => (visitor.has("user") ? [userIn(visitor)] : [...broker.catalog.users()])),
  ];
}

function unlessEmpty(rows: object[]): object[] | undefined {
  return rows.length > 0 ? rows : undefined;
}

/** `all` gives the owner that the path names, or every one. */
function limitResource(
  owner: "vhost" | "user",
  all: (visitor: Visitor) => { readonly name: string; readonly limits?: Limits<string> }[],
): Resource {
  const entries = (visitor: Visitor): [string, number | undefined][] => Object.entries(all(visitor)[0]?.limits ?? {});
  const set = (visitor: Visitor, value?: number): Command => ({
    kind: `set-${owner}-limit`,
    name: visitor.param(owner),
    limit: visitor.param("limit"),
    value,
  });
  return {
    url: `/${owner}-limits/:${owner}/:limit`,
    listUrls: [`/${owner}-limits`, `/${owner}-limits/:${owner}`],
    list: (visitor) =>
      flatMapLazily(all(visitor), ({ name, limits = {} }) =>
        Object.keys(limits).length > 0 ? [{ [owner]: name, value: limits }] : [],
      ),
    find: (visitor) =>
      entries(visitor).flatMap(([name, value]) => (name === visitor.param("limit") ? { value } : []))[0],
    put: (visitor, body) => [set(visitor, parse(limitShape, body).value)],
    remove: (visitor) => set(visitor),
  };
}
