import type { Ratio } from "@/api/client";

export const NONE = "–";

const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export const whole = (value: number) => Math.round(value).toLocaleString("en");

export const compact = (value: number) => (value < 10_000 ? whole(value) : COMPACT.format(value));

export const counted = (count: number, one: string, many = `${one}s`) => `${whole(count)} ${count === 1 ? one : many}`;

/** Rounded down, so that 100% means all of it. */
export const percent = ({ covered, total }: Ratio) => (total ? `${Math.floor((covered * 1000) / total) / 10}%` : NONE);

export const outOf = ({ covered, total }: Ratio) => `${whole(covered)} of ${whole(total)}`;

export const dollars = (cost: number) => `$${cost.toFixed(cost < 1 ? 4 : 2)}`;

export function bytes(size: number) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(size, 1)) / 10));
  const scaled = size / 1024 ** power;
  return `${power && scaled < 10 ? scaled.toFixed(1) : whole(scaled)} ${["B", "KB", "MB", "GB", "TB"][power] ?? ""}`;
}

export const moment = (time: string) => MOMENT.format(new Date(time));

export function sentence(word: string) {
  const spaced = word.replaceAll("_", " ");
  return spaced.charAt(0).toUpperCase() + spaced.slice(1);
}

export const baseName = (path: string) => path.split("/").findLast(Boolean) ?? path;

export const shortId = (id: string) => id.slice(0, 8);

export const place = (file: string | null, line: number | null) => (file && line ? `${file}:${line}` : (file ?? ""));
