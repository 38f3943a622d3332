import Box from "@mui/material/Box";
import Paper from "@mui/material/Paper";
import { Fragment, type ReactNode } from "react";
import type { Ratio } from "@/api/client";
import { outOf, percent } from "@/text/format";
import { Small } from "./text";

export const Stats = ({ children }: { children: ReactNode }) => (
  <Paper component="dl" sx={{ m: 0, display: "flex", flexWrap: "wrap", overflow: "hidden" }}>
    {children}
  </Paper>
);

export function Stat({ label, value, note }: { label: string; value: ReactNode; note?: ReactNode }) {
  return (
    <Box sx={{ flex: "1 1 150px", minWidth: 0, px: 2, py: 1.5, boxShadow: "1px 0 var(--border), 0 1px var(--border)" }}>
      <Box component="dt" sx={{ typography: "caption", color: "text.secondary", fontWeight: 500 }}>
        {label}
      </Box>
      <Box component="dd" sx={{ m: 0 }}>
        <Box sx={{ fontSize: "1.375rem", fontWeight: 600, letterSpacing: "-0.02em", overflowWrap: "anywhere" }}>
          {value}
        </Box>
        <Small>{note}</Small>
      </Box>
    </Box>
  );
}

export const RatioStat = ({ label, ratio }: { label: string; ratio: Ratio }) => (
  <Stat label={label} value={percent(ratio)} note={ratio.total ? outOf(ratio) : "not measured"} />
);

export function Meter({ ratio }: { ratio: Ratio }) {
  return (
    <Box
      component="span"
      title={outOf(ratio)}
      sx={{ display: "inline-flex", alignItems: "center", gap: 0.75, flex: "none" }}
    >
      <Box component="span" sx={{ typography: "caption", fontVariantNumeric: "tabular-nums" }}>
        {percent(ratio)}
      </Box>
      <Box component="span" sx={{ width: 44, height: 5, borderRadius: 3, bgcolor: "divider", overflow: "hidden" }}>
        <span
          style={{ display: "block", height: 5, background: "var(--good)", width: ratio.total ? percent(ratio) : 0 }}
        />
      </Box>
    </Box>
  );
}

/** Facts without a value are left out. */
export function Facts({ facts }: { facts: Record<string, ReactNode> }) {
  return (
    <Box
      component="dl"
      sx={{
        m: 0,
        display: "grid",
        gridTemplateColumns: "fit-content(40%) minmax(0, 1fr)",
        gap: "6px 20px",
        alignItems: "baseline",
      }}
    >
      {Object.entries(facts)
        .filter(([, value]) => Boolean(value))
        .map(([label, value]) => (
          <Fragment key={label}>
            <dt className="muted">{label}</dt>
            <Box component="dd" sx={{ m: 0, overflowWrap: "anywhere" }}>
              {value}
            </Box>
          </Fragment>
        ))}
    </Box>
  );
}
