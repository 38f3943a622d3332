const UNITS: [seconds: number, names: string[]][] = [
  [604_800, ["w", "week", "weeks"]],
  [86_400, ["d", "day", "days"]],
  [3600, ["h", "hr", "hrs", "hour", "hours"]],
  [60, ["m", "min", "mins", "minute", "minutes"]],
  [1, ["s", "sec", "secs", "second", "seconds"]],
];
const NUMBER = String.raw`\d{1,9}(?:\.\d+)?|\.\d+`;
const PART = new RegExp(String.raw`(${NUMBER})\s*([a-z]+)\s*`, "g");

/** Seconds, read as the command line reads them. `1h30` and `1:30` are refused, as either could mean two things. */
export function parseDuration(typed: string): number {
  let text = typed.trim().toLowerCase();
  if (text === "unlimited") return 0;
  if (new RegExp(`^(?:${NUMBER})$`).test(text)) text += "s";
  const parts = [...text.matchAll(PART)].map(
    ([, amount, unit = ""]) => Number(amount) * (UNITS.find(([, names]) => names.includes(unit))?.[0] ?? NaN),
  );
  const seconds = parts.reduce((sum, part) => sum + part, 0);
  if (!parts.length || text.replace(PART, "") || Number.isNaN(seconds)) {
    throw new Error("Write it like 90s, 10m, 1h30m or unlimited.");
  }
  return seconds;
}

function split(seconds: number) {
  let rest = seconds;
  return UNITS.slice(1).map(([size, [name = ""]]) => {
    const amount = size === 1 ? Number(rest.toFixed(3)) : Math.floor(rest / size);
    rest -= amount * size;
    return amount ? `${amount}${name}` : "";
  });
}

/** To its two largest units. */
export function duration(seconds: number) {
  if (seconds < 9.95) return `${Number(seconds.toFixed(1))}s`;
  const parts = split(Math.round(seconds));
  return parts.splice(parts.findIndex(Boolean), 2).join(" ").trim();
}

/** Exactly, so that parseDuration gives it back. */
export const budget = (seconds: number) => split(seconds).join("") || "unlimited";

export function ago(time: string, now: number) {
  const seconds = (now - Date.parse(time)) / 1000;
  return seconds < 60 ? "just now" : `${split(seconds).find(Boolean) ?? ""} ago`;
}
