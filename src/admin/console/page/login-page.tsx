import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { AuthBody } from "../../http/login/session-bodies.ts";
import { getJson } from "./api/requests.ts";
import { TextField, textOf } from "./forms/fields.tsx";
import { Notice, useTitle } from "./parts/layout.tsx";
import { logIn, logoutReason } from "./state/session.ts";

export function LoginPage(): VNode {
  const [refusal, setRefusal] = useState("");
  const [ways, setWays] = useState<AuthBody>({ oauth_enabled: false });
  const [prefersToken, setPrefersToken] = useState(false);
  useTitle("Log in");
  // A node that does not answer is reported when the form is sent.
  useEffect(() => void getJson<AuthBody>("auth").then(setWays, () => {}), []);
  const usesToken = prefersToken || ways.oauth_disable_basic_auth;
  const submit = (form: FormData): Promise<void> => {
    const password = { username: textOf(form, "username"), password: textOf(form, "password") };
    const credentials = usesToken ? { token: textOf(form, "token").replace(/^\s*bearer\s/i, "") } : password;
    return logIn(credentials).catch((error: Error) => setRefusal(error.message));
  };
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
        {usesToken ? (
          <TextField key="token" label="Access token" name="token" type="password" required autofocus />
        ) : (
          <>
            <TextField label="User" name="username" autocomplete="username" required autofocus />
            <TextField label="Password" name="password" type="password" autocomplete="current-password" />
          </>
        )}
        {refusal && <Notice tone="bad">{refusal}</Notice>}
        <button type="submit" class="primary">
          Log in
        </button>
        {ways.oauth_enabled && !ways.oauth_disable_basic_auth && (
          <button type="button" onClick={() => setPrefersToken(!prefersToken)}>
            {prefersToken ? "Use a password" : "Use a token"}
          </button>
        )}
      </form>
    </main>
  );
}
