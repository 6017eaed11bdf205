import type { VNode } from "preact";
import { counted } from "../../../diagnosis/figures.ts";
import { requireAbsent, route, send } from "../api/requests.ts";
import type { ApiUser } from "../api/shapes.ts";
import { Confirm, countOf } from "../forms/confirm.tsx";
import { DialogForm } from "../forms/dialog.tsx";
import { Check, TextField, textOf } from "../forms/fields.tsx";
import { visible } from "../parts/text.tsx";
import { href } from "../state/address.ts";
import { session } from "../state/session.ts";

const TAGS = ["management", "policymaker", "monitoring", "administrator"];

export function UserForm({ user }: { user?: ApiUser }): VNode {
  const save = async (form: FormData): Promise<string> => {
    const [name, password] = [user?.name ?? textOf(form, "name"), textOf(form, "password")];
    if (password !== textOf(form, "repeated")) throw new Error("The two passwords differ.");
    const path = route`users/${name}`;
    if (!user) await requireAbsent(path, "a user");
    const login = password ? { password } : !user && { password_hash: "" };
    await send("PUT", path, { tags: form.getAll("tags"), ...login });
    location.hash = href(["users", name]);
    return `Saved user ${name}.`;
  };
  const hint = user
    ? "Leave it empty to keep it. A new one ends this user's sessions in the console."
    : "Without one, the user can log in only by certificate.";
  return (
    <DialogForm title={user ? `Edit user ${user.name}` : "Add a user"} verb="Save" onSubmit={save}>
      {!user && <TextField label="Name" name="name" required />}
      <TextField label="Password" name="password" type="password" autocomplete="new-password" hint={hint} />
      <TextField label="Password again" name="repeated" type="password" autocomplete="new-password" />
      <fieldset>
        <legend>Tags, which open the console and the HTTP API</legend>
        <div class="checks">
          {[...new Set([...TAGS, ...(user?.tags ?? [])])].map((tag) => (
            <Check key={tag} label={visible(tag)} name="tags" value={tag} initial={user?.tags.includes(tag)} />
          ))}
        </div>
      </fieldset>
    </DialogForm>
  );
}

export function DeleteUser({ name }: { name: string }): VNode {
  const path = route`users/${name}`;
  const cost = async (): Promise<string> => {
    const [permissions, connections] = await Promise.all([
      countOf(`${path}/permissions`),
      countOf(route`connections/username/${name}`),
    ]);
    const own =
      session.value?.is_internal_user && session.value.user === name
        ? " It is your own user, so you will be logged out."
        : "";
    return `This deletes the user with its permissions in ${counted(permissions, "vhost")}, and closes ${counted(connections, "connection")}.${own}`;
  };
  const remove = async (): Promise<string> => {
    await send("DELETE", path);
    location.hash = href(["users"]);
    return `Deleted user ${name}.`;
  };
  return <Confirm title={`Delete user ${name}?`} verb="Delete" cost={cost} onConfirm={remove} />;
}
