/** A failure that whoever runs Weir can fix. Its message is one line and is shown without a stack. */
export class OperatorError extends Error {}
