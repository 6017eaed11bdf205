type LogCall = (fields: object, message: string) => void;

/** The part of pino's logger that the broker uses. What users wrote goes in the fields, never in the message. */
export interface Logger {
  readonly debug: LogCall;
  readonly info: LogCall;
  readonly warn: LogCall;
  readonly error: LogCall;
}
