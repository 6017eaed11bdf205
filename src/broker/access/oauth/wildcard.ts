/** A part of a scope, in which `*` stands for any text and all else is encoded as in a URL's query. */
export class Wildcard {
  readonly #first: string;
  readonly #middle: readonly string[];
  /** Undefined if there is no `*`. */
  readonly #last: string | undefined;

  /** Throws a `URIError` if the encoding is broken. */
  constructor(pattern: string) {
    const [first = "", ...rest] = pattern.split("*").map((part) => decodeURIComponent(part.replaceAll("+", " ")));
    this.#first = first;
    this.#last = rest.pop();
    this.#middle = rest;
  }

  /** Returns the pattern that matches this text alone. It has no `/` and no braces. */
  static escape(text: string): string {
    // Through a buffer, since a lone surrogate cannot be encoded.
    return encodeURIComponent(Buffer.from(text).toString()).replaceAll("*", "%2A");
  }

  matches(text: string): boolean {
    const last = this.#last;
    if (last === undefined) return text === this.#first;
    if (!text.startsWith(this.#first)) return false;
    let from = this.#first.length;
    for (const part of this.#middle) {
      const at = text.indexOf(part, from);
      if (at < 0) return false;
      from = at + part.length;
    }
    return text.length - last.length >= from && text.endsWith(last);
  }
}
