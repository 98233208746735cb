/** A long log, from that of a conversation with one turn. */
export function withCopiesOfItsTurn(log, copies) {
  const [start, ...turn] = log.trimEnd().split('\n');
  const turns = Array.from({ length: copies }, (_, copy) =>
    turn.map((line) => line.replaceAll('toolu_', `toolu_${copy}_`)),
  );
  return [start, ...turns.flat()].map((line, index) => `${line.replace(/\d+/, index + 1)}\n`).join('');
}
