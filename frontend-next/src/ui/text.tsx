import Box from "@mui/material/Box";
import MuiLink from "@mui/material/Link";
import NextLink from "next/link";
import { useEffect, useState, type ReactNode } from "react";
import { ago } from "@/text/durations";
import { moment } from "@/text/format";

interface LinkProps {
  href: string;
  mono?: boolean;
  toTop?: boolean;
  children: ReactNode;
}

export function Link({ href, mono, toTop, children }: LinkProps) {
  // Within a page, a link changes one pane, and the page should stay where it is.
  const scroll = toTop ?? !href.startsWith(`${location.pathname}?`);
  return (
    <MuiLink
      component={NextLink}
      href={href}
      scroll={scroll}

      sx={{ overflowWrap: "anywhere" }}
    >
      {mono ? <code>{children}</code> : children}
    </MuiLink>
  );
}

/** Harrow's sentences put names between backticks. Nothing else in them is markup. */
export function Prose({ text }: { text: string }) {
  const parts = text.split("`");
  if (parts.length % 2 === 0) return text;
  return parts.map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part));
}

export const Small = ({ children }: { children: ReactNode }) => (
  <Box sx={{ typography: "caption", color: "text.secondary", overflowWrap: "anywhere" }}>{children}</Box>
);

/** A few lines, wrapped. Long text belongs in a viewer. */
export const Block = ({ children }: { children: string }) => (
  <Box
    component="pre"
    sx={{
      m: 0,
      p: 1.5,
      borderRadius: 1,
      bgcolor: "background.default",
      whiteSpace: "pre-wrap",
      overflowWrap: "anywhere",
    }}
  >
    {children}
  </Box>
);

export function Ago({ time }: { time: string }) {
  const now = useNow(20_000);
  return (
    <time dateTime={time} title={moment(time)}>
      {ago(time, now)}
    </time>
  );
}

export function useNow(everyMs: number | null) {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    if (!everyMs) return;
    const timer = setInterval(() => setNow(Date.now()), everyMs);
    return () => clearInterval(timer);
  }, [everyMs]);
  return now;
}
