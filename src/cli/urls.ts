/** The URL, if it has such a protocol and a host that is safe to show. */
export function parseBrokerUrl(text: string, protocols: RegExp): URL | undefined {
  const url = URL.parse(text);
  if (!url || !protocols.test(url.protocol) || url.hostname === "") return undefined;
  // With an @ after the host, what passes for the host is really the user and the start of the password.
  return `${url.pathname}${url.search}${url.hash}`.includes("@") ? undefined : url;
}
