import { render, type VNode } from "preact";
import { token } from "./api/requests.ts";
import { Frame } from "./frame.tsx";
import { LoginPage } from "./login-page.tsx";
import { useStore } from "./state/store.ts";

function Console(): VNode {
  const current = useStore(token);
  // With another token, nothing that the previous user saw is kept.
  return current ? <Frame key={current} /> : <LoginPage />;
}

render(<Console />, document.body.appendChild(document.createElement("div")));
