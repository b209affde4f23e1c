/**
 * Split at `\n` alone. node:readline also splits at U+2028, which JSON strings may hold as it is.
 *
 * @param {import("node:stream").Readable} stream
 * @param {(line: string) => void} onLine
 */
export function readLines(stream, onLine) {
  let unfinished = "";
  stream.setEncoding("utf8");
  stream.on("data", (/** @type {string} */ chunk) => {
    const lines = chunk.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    for (const line of lines) onLine(line);
  });
  stream.on("end", () => unfinished && onLine(unfinished));
}
