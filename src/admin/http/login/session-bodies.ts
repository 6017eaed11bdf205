// What /api/auth and the routes under /api/session return. The console is compiled against this, so it imports nothing.

/** The ways to log in. */
export interface AuthBody {
  readonly oauth_enabled: boolean;
  /** Given only if tokens are taken. True if passwords are not. */
  readonly oauth_disable_basic_auth?: boolean;
}

export interface SessionBody {
  readonly user: string;
  /** False for the user of an OAuth 2 token. */
  readonly is_internal_user: boolean;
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
