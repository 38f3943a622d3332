import { normalizeTokens, Prism } from "prism-react-renderer";
import { useMemo } from "react";
import { Line, LineWindow } from "./LineWindow";

const LANGUAGES: [RegExp, string][] = [
  [/\.(c|h|cc|cpp|cxx|hh|hpp|hxx|inc|inl)$/i, "cpp"],
  [/\.pyi?$/, "python"],
  [/\.(json|sarif)$/, "json"],
];
const MAX_COLOURED_CHARACTERS = 1 << 20;
const MAX_LINE = 4000;

export interface CodeOptions {
  line?: number;
  onSelect?: (line: number) => void;
  /** `covered`, `partial` or `missed`, by line. */
  marks?: Map<number, string>;
  notes?: Map<number, string>;
  maxHeight?: string;
}

export const splitLines = (text: string) => text.replace(/\r?\n$/, "").split(/\r\n?|\n/);

export function CodeView({
  name,
  text,
  line,
  onSelect,
  marks,
  notes,
  maxHeight,
}: CodeOptions & { name: string; text: string }) {
  const lines = useMemo(() => splitLines(text), [text]);
  const tokens = useMemo(() => tokenise(name, lines), [name, lines]);
  const isPatch = /\.(patch|diff)$/.test(name);

  function row(number: number) {
    const plain = lines[number - 1] ?? "";
    const mark = isPatch ? { "+": "covered", "-": "missed" }[plain.charAt(0)] : marks?.get(number);
    const coloured = tokens?.[number - 1]?.map(({ types, content, empty }, index) => (
      <span key={index} className={`t-${types.at(-1) ?? ""}`}>
        {empty ? "" : content}
      </span>
    ));
    return (
      <Line key={number} number={number} className={mark} isCurrent={number === line} onSelect={onSelect}>
        <span>{coloured ?? (plain.length > MAX_LINE ? `${plain.slice(0, MAX_LINE)}…` : plain)}</span>
        {notes?.has(number) && <span className="note">{notes.get(number)}</span>}
      </Line>
    );
  }
  return (
    <LineWindow label={`Lines of ${name}`} count={lines.length} row={row} focusLine={line} maxHeight={maxHeight} />
  );
}

/** Huge and minified files stay plain, since colouring them would stall the page. */
function tokenise(name: string, lines: string[]) {
  const grammar = Prism.languages[LANGUAGES.find(([pattern]) => pattern.test(name))?.[1] ?? ""];
  const text = lines.join("\n");
  if (!grammar || text.length > MAX_COLOURED_CHARACTERS || lines.some((line) => line.length > MAX_LINE)) return null;
  return normalizeTokens(Prism.tokenize(text, grammar));
}
