import { OperatorError } from "../../platform/operator-error.ts";

const LF = 0x0a;
const CR = 0x0d;
const BOM = Buffer.from("\ufeff");
/** The BOM and a CR do not count towards the limit, but only a line's end shows whether they are there. */
const FRAMING_MAX_BYTES = BOM.length + 1;

/** Splits bytes into lines without decoding them. Drops each LF or CRLF, and a BOM before the first line. */
export async function* readLines(chunks: AsyncIterable<Buffer>, lineMaxBytes: number): AsyncGenerator<Buffer> {
  let lineNumber = 1;
  let pieces: Buffer[] = [];
  let piecesBytes = 0;

  function tooLong(): OperatorError {
    return new OperatorError(`line ${lineNumber} is longer than ${lineMaxBytes} bytes (--max-line-bytes)`);
  }

  function append(piece: Buffer): void {
    pieces.push(piece);
    piecesBytes += piece.length;
    if (piecesBytes > lineMaxBytes + FRAMING_MAX_BYTES) throw tooLong();
  }

  function take(endedByLf: boolean): Buffer {
    let line = Buffer.concat(pieces);
    if (lineNumber === 1 && BOM.equals(line.subarray(0, BOM.length))) line = line.subarray(BOM.length);
    if (endedByLf && line.at(-1) === CR) line = line.subarray(0, -1);
    if (line.length > lineMaxBytes) throw tooLong();
    lineNumber += 1;
    pieces = [];
    piecesBytes = 0;
    return line;
  }

  for await (const chunk of chunks) {
    let start = 0;
    for (let end = chunk.indexOf(LF); end !== -1; end = chunk.indexOf(LF, start)) {
      append(chunk.subarray(start, end));
      yield take(true);
      start = end + 1;
    }
    append(chunk.subarray(start));
  }
  const unended = take(false);
  if (unended.length > 0) yield unended;
}

/** Yields all the bytes as one piece, unchanged, even if there are none. */
export async function* readWhole(chunks: AsyncIterable<Buffer>, maxBytes: number): AsyncGenerator<Buffer> {
  const pieces: Buffer[] = [];
  let piecesBytes = 0;
  for await (const chunk of chunks) {
    pieces.push(chunk);
    piecesBytes += chunk.length;
    if (piecesBytes > maxBytes) throw new OperatorError(`stdin is longer than ${maxBytes} bytes (--max-line-bytes)`);
  }
  yield Buffer.concat(pieces);
}
