import { Line, LineWindow } from "./LineWindow";

const WIDTH = 16;

const hex = (value: number, digits: number) => value.toString(16).padStart(digits, "0");

export function HexView({ name, bytes, maxHeight }: { name: string; bytes: Uint8Array; maxHeight?: string }) {
  function row(number: number) {
    const start = (number - 1) * WIDTH;
    const some = [...bytes.subarray(start, start + WIDTH)];
    const pairs = some.map((byte, index) => (index === WIDTH / 2 ? " " : "") + hex(byte, 2)).join(" ");
    const letters = some.map((byte) => (byte >= 0x20 && byte < 0x7f ? String.fromCharCode(byte) : "·")).join("");
    return (
      <Line key={number} number={number} gutter={hex(start, 6)}>
        <span>{pairs.padEnd(WIDTH * 3 + 2)}</span>
        <span className="t-string">{letters}</span>
      </Line>
    );
  }
  const count = Math.ceil(bytes.length / WIDTH);
  return <LineWindow label={`Bytes of ${name}`} count={count} row={row} gutterDigits={6} maxHeight={maxHeight} />;
}
