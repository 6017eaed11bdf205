import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { TextField, textOf } from "./forms/fields.tsx";
import { Notice, useTitle } from "./parts/layout.tsx";
import { logIn, logoutReason } from "./state/session.ts";

export function LoginPage(): VNode {
  const [refusal, setRefusal] = useState("");
  useTitle("Log in");
  const submit = (form: FormData): Promise<void> =>
    logIn(textOf(form, "username"), textOf(form, "password")).catch((error: Error) => setRefusal(error.message));
  return (
    <main class="login">
      <form
        class="panel stack"
        method="post"
        onSubmit={(event) => {
          event.preventDefault();
          void submit(new FormData(event.currentTarget));
        }}
      >
        <h1 class="brand">
          <img src="icon.svg" alt="" /> Weir
        </h1>
        {!refusal && logoutReason.value && <Notice>{logoutReason.value}</Notice>}
        <TextField label="User" name="username" autocomplete="username" required autofocus />
        <TextField label="Password" name="password" type="password" autocomplete="current-password" />
        {refusal && <Notice tone="bad">{refusal}</Notice>}
        <button type="submit" class="primary">
          Log in
        </button>
      </form>
    </main>
  );
}
