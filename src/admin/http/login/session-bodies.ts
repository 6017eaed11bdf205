// What the routes under /api/session return. The console is compiled against this, so it imports nothing.

export interface SessionBody {
  readonly user: string;
  /** The levels of access that the user's tags give, such as `monitoring` for an administrator. */
  readonly access: readonly string[];
  /** The node that answers. */
  readonly node: string;
  readonly cluster_name: string;
  /** False while the node is starting, stopping or cut off. */
  readonly in_service: boolean;
}

/** Whether the user has each permission: on one name, or in a vhost on any name at all. */
export interface RightsBody {
  readonly configure: boolean;
  readonly write: boolean;
  readonly read: boolean;
}

export interface SessionVhostBody extends RightsBody {
  readonly name: string;
  /** Whether the user has a permission there. One who monitors sees the other vhosts too. */
  readonly is_member: boolean;
}
