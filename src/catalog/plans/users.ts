import { isDeepStrictEqual } from "node:util";
import type { PutUser } from "../commands.ts";
import { checkName } from "../names.ts";
import { DONE, type Plan } from "../outcome.ts";
import { userCost } from "../quota.ts";
import type { UserRecord } from "../records.ts";
import type { CatalogState } from "../state.ts";

export function planPutUser(state: CatalogState, { name, tags, passwordHash }: PutUser): Plan {
  const user: UserRecord = { name, tags, passwordHash };
  const current = state.users.get(name);
  if (isDeepStrictEqual(user, current)) return DONE;
  checkName("user", name);
  state.quota.checkRoomFor(userCost(user), current && userCost(current));
  return () => {
    state.putUser(user);
    return DONE;
  };
}
