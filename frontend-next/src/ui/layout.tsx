import Box from "@mui/material/Box";
import Paper from "@mui/material/Paper";
import { styled } from "@mui/material/styles";
import Typography from "@mui/material/Typography";
import Head from "next/head";
import { useEffect, useRef, type ReactNode } from "react";

export const Row = styled("div")({ display: "flex", alignItems: "center", flexWrap: "wrap", gap: 8, minWidth: 0 });

export const Column = styled("div")({ display: "flex", flexDirection: "column", gap: 16, minWidth: 0 });

/** Side by side where there is room, and else one under the other. */
export function Columns({ widths = "1fr 1fr", children }: { widths?: string; children: ReactNode }) {
  const columns = { xs: "1fr", md: widths };
  return (
    <Box sx={{ display: "grid", gap: 2, alignItems: "start", gridTemplateColumns: columns, "& > *": { minWidth: 0 } }}>
      {children}
    </Box>
  );
}

export const Title = ({ children }: { children: string }) => (
  <Head>
    <title>{`${children} · Harrow`}</title>
  </Head>
);

interface PageProps {
  title: string;
  badges?: ReactNode;
  subtitle?: ReactNode;
  actions?: ReactNode;
  narrow?: boolean;
  children: ReactNode;
}

export function Page({ title, badges, subtitle, actions, narrow, children }: PageProps) {
  return (
    <Column sx={narrow ? { maxWidth: 820, mx: "auto" } : {}}>
      <Title>{title}</Title>
      <Row sx={{ alignItems: "start" }}>
        <Box sx={{ flex: "1 1 320px", minWidth: 0, overflowWrap: "anywhere" }}>
          <Row sx={{ columnGap: 1.25, rowGap: 0.5 }}>
            <Typography variant="h1">{title}</Typography>
            {badges}
          </Row>
          {subtitle && <Row sx={{ mt: 0.5, columnGap: 2, rowGap: 0, color: "text.secondary" }}>{subtitle}</Row>}
        </Box>
        {actions && <Row>{actions}</Row>}
      </Row>
      {children}
    </Column>
  );
}

interface PanelProps {
  title?: string;
  note?: ReactNode;
  actions?: ReactNode;
  padded?: boolean;
  children: ReactNode;
}

export function Panel({ title, note, actions, padded, children }: PanelProps) {
  return (
    <Paper component="section" aria-label={title} sx={{ overflow: "hidden" }}>
      {title && (
        <Row sx={{ px: 2, py: 1, minHeight: 47, borderBottom: 1, borderColor: "divider", rowGap: 0.5 }}>
          <Typography variant="h2" sx={{ overflowWrap: "anywhere" }}>
            {title}
          </Typography>
          {note && <Row sx={{ color: "text.secondary", typography: "caption", rowGap: 0 }}>{note}</Row>}
          {actions && <Row sx={{ ml: "auto", justifyContent: "end" }}>{actions}</Row>}
        </Row>
      )}
      {padded ? <Column sx={{ p: 2 }}>{children}</Column> : children}
    </Paper>
  );
}

interface ScrollerProps {
  label: string;
  height?: string;
  /** Whenever this changes, the element with `aria-current` is brought into view. */
  current?: string;
  children: ReactNode;
}

/** A region that scrolls must be within reach of the keyboard. */
export function Scroller({ label, height, current, children }: ScrollerProps) {
  const frame = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const [outer, inner] = [frame.current, frame.current?.querySelector("[aria-current]")].map((each) =>
      each?.getBoundingClientRect(),
    );
    if (!outer || !inner) return;
    // scrollIntoView would move the page as well.
    const isInside =
      inner.top >= outer.top && inner.bottom <= outer.bottom && inner.left >= outer.left && inner.right <= outer.right;
    if (!isInside)
      frame.current?.scrollBy(
        inner.x - outer.x - (outer.width - inner.width) / 2,
        inner.y - outer.y - (outer.height - inner.height) / 2,
      );
  }, [current]);
  return (
    <Box
      ref={frame}
      role="group"
      aria-label={label}
      tabIndex={0}
      sx={{ overflow: "auto", maxHeight: height && { xs: 260, md: height } }}
    >
      {children}
    </Box>
  );
}
