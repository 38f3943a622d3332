import Box from "@mui/material/Box";
import NextLink from "next/link";
import type { Schemas } from "@/api/client";
import { useAddress } from "@/shell/address";
import { baseName, place } from "@/text/format";
import { Panel, Scroller } from "@/ui/layout";
import { Small } from "@/ui/text";

type Frame = Schemas["Frame"];

/** Every frame, with the name that it has in an address. */
export function stacksOf(trace: Schemas["Trace"]) {
  const stacks = [
    { name: "stack", title: trace.family === "leak" ? "Leaked memory allocated" : "Crashed", frames: trace.stack },
    { name: "freed", title: "Freed", frames: trace.freed },
    { name: "allocated", title: "Allocated", frames: trace.allocated },
  ];
  return stacks
    .filter(({ frames }) => frames.length)
    .map(({ name, title, frames }) => ({
      title,
      frames: frames.map((frame, depth) => ({ ...frame, key: `${name}-${depth}` })),
    }));
}

export const hasSource = (frame: Frame) => frame.origin !== "runtime" && Boolean(frame.file);

/** A harness is compiled in a scratch folder, whose name says nothing. */
export const fileOf = (frame: Frame) => (frame.origin === "library" ? frame.file : baseName(frame.file));

export function Stacks({ trace, current }: { trace: Schemas["Trace"]; current?: string }) {
  const address = useAddress();
  const describe = (frame: Frame, depth: number) => (
    <>
      <Box component="span" className="mono muted" sx={{ minWidth: "3ch", alignSelf: "start" }}>
        #{depth}
      </Box>
      <Box component="span" className="mono" sx={{ display: "grid", minWidth: 0 }}>
        <span className="clipped" title={frame.function}>
          {frame.function || "(unknown)"}
        </span>
        <Box component="span" className="clipped" sx={{ color: hasSource(frame) ? "primary.main" : "text.secondary" }}>
          {hasSource(frame) ? place(fileOf(frame), frame.line) : baseName(frame.module || frame.file)}
        </Box>
      </Box>
    </>
  );
  return (
    <Panel title="Stack">
      <Scroller label="Frames" height="420px" current={current}>
        {stacksOf(trace).map(({ title, frames }) => (
          <Box key={title} sx={{ pb: 0.5 }}>
            <Box sx={{ px: 1.5, pt: 1, pb: 0.5 }}>
              <Small>{title} at</Small>
            </Box>
            {frames.map((frame, depth) =>
              hasSource(frame) ? (
                <NextLink
                  key={frame.key}
                  className="item"
                  href={address.to({ frame: frame.key })}
                  replace
                  scroll={false}
                  aria-current={frame.key === current || undefined}
                >
                  {describe(frame, depth)}
                </NextLink>
              ) : (
                <Box key={frame.key} className="muted" sx={{ display: "flex", gap: 1, px: 1.5, py: "5px" }}>
                  {describe(frame, depth)}
                </Box>
              ),
            )}
          </Box>
        ))}
      </Scroller>
    </Panel>
  );
}
