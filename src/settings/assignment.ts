import { OperatorError } from "../platform/operator-error.ts";

/** One `key = value` as the operator wrote it, not yet checked. */
export interface SettingAssignment {
  readonly key: string;
  readonly value: string;
  /** Where to mend it: a file and line, a variable or a flag. */
  readonly origin: string;
  /** Whether a `$(NAME)` in the value is just text. */
  readonly isLiteral?: boolean;
}

const ASSIGNMENT = /^\s*(?<key>(?:[\w.-]|\\\.){1,255})\s*=(?<value>.*)$/s;

/** Splits at the first `=`, and leaves the value as it is. RabbitMQ writes a dot within a name as `\.`. */
export function parseAssignment(text: string, origin: string): SettingAssignment {
  const { key, value } = ASSIGNMENT.exec(text)?.groups ?? {};
  // The text is not repeated: it may be a password that lost its key.
  if (key === undefined || value === undefined) throw new OperatorError(`${origin}: expected key=value`);
  return { key: key.replaceAll("\\.", "."), value, origin };
}
