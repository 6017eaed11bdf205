/** Whatever moves the cursor, starts an escape sequence, breaks a line or reorders text. */
const CONTROL = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;
const SHORT_ESCAPES: Readonly<Record<string, string>> = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

/** Keeps a user's text as text. The escapes are JSON's, so a line of JSON keeps its meaning. */
export function escapeControls(text: string): string {
  return text.replace(
    CONTROL,
    (control) => SHORT_ESCAPES[control] ?? `\\u${control.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** One line for the operator on stderr, apart from the command's output. */
export function tell(message: string): void {
  console.error(`weir: ${escapeControls(message)}`);
}

/** Escapes each line. Resolves when stdout has taken them or its reader has gone, so the process may then exit. */
export function printLines(lines: readonly string[]): Promise<void> {
  if (process.stdout.listenerCount("error") === 0) process.stdout.on("error", () => {});
  return new Promise((resolve) => {
    process.stdout.write(lines.map((line) => `${escapeControls(line)}\n`).join(""), () => resolve());
  });
}
