/** A failure that whoever runs Weir can fix. Its message is one line and is shown without a stack. */
export class OperatorError extends Error {}

/** For a `catch`: words an error of the file system for the operator, and lets any other pass. */
export function cannot(action: string): (cause: NodeJS.ErrnoException) => never {
  return (cause) => {
    throw cause.code === undefined ? cause : new OperatorError(`cannot ${action}: ${cause.message}`, { cause });
  };
}
