import Box from "@mui/material/Box";
import NextLink from "next/link";
import { Fragment } from "react";
import { isActive, stageKey, type Job, type Stage } from "@/api/client";
import { taskHref } from "@/shell/address";
import { duration } from "@/text/durations";
import { counted } from "@/text/format";
import { STATUSES } from "@/ui/badges";
import { Panel } from "@/ui/layout";
import { Empty } from "@/ui/states";
import { useNow } from "@/ui/text";

const LONGEST_GAP_SECONDS = 2;

/** A stopped attempt has no end on record, so it has no length. */
export function secondsOf(stage: Stage, now: number) {
  const end = stage.status === "running" ? now : Date.parse(stage.finished_at ?? "");
  return Math.max(0, (end - Date.parse(stage.started_at ?? "")) / 1000 || 0);
}

/** Time in which nothing ran is cut short, or a night between a stop and a resume would take up the whole axis. */
function layOut(stages: Stage[], now: number) {
  const begun = stages.flatMap((stage) =>
    stage.started_at ? [{ stage, start: Date.parse(stage.started_at) / 1000 }] : [],
  );
  begun.sort((one, other) => one.start - other.start);
  let [skipped, end] = [begun[0]?.start ?? 0, 0];
  const bars = begun.map(({ stage, start }) => {
    skipped += Math.max(0, start - skipped - end - LONGEST_GAP_SECONDS);
    const bar = { stage, start: start - skipped, seconds: secondsOf(stage, now) };
    end = Math.max(end, bar.start + bar.seconds);
    return bar;
  });
  return { bars, end };
}

export function Timeline({ job }: { job: Job }) {
  const { bars, end } = layOut(job.stages, useNow(isActive(job) ? 1000 : null));
  const share = (seconds: number) => `${(100 * seconds) / (end || 1)}%`;
  const lanes = [...new Set(bars.map(({ stage }) => stage.stage))];
  if (!bars.length) {
    return (
      <Panel title="Timeline">
        <Empty title="No stage has started" />
      </Panel>
    );
  }
  return (
    <Panel title="Timeline" note={counted(bars.length, "attempt")} padded>
      <Box
        sx={{
          display: "grid",
          gridTemplateColumns: "max-content 1fr max-content",
          gap: "3px 12px",
          typography: "caption",
          alignItems: "center",
        }}
      >
        {lanes.map((lane) => {
          const own = bars.filter(({ stage }) => stage.stage === lane);
          return (
            <Fragment key={lane}>
              <span>{lane}</span>
              <Box
                sx={{
                  position: "relative",
                  height: 12,
                  bgcolor: "background.default",
                  "& a": { position: "absolute", height: 1, minWidth: 3, borderRadius: "2px" },
                }}
              >
                {own.map(({ stage, start, seconds }) => {
                  const { label, tone } = STATUSES[stage.status];
                  const title = `${stageKey(stage)}: ${label.toLowerCase()}, ${duration(seconds)}`;
                  return (
                    <NextLink
                      key={stageKey(stage)}
                      href={taskHref(job.job_id, { tab: "logs", stage: stageKey(stage) })}
                      title={title}
                      aria-label={title}
                      tabIndex={-1} // the Logs tab lists the same, without hundreds of stops for the keyboard here
                      style={{ left: share(start), width: share(seconds), background: `var(--${tone})`, opacity: 0.75 }}
                    />
                  );
                })}
              </Box>
              <Box className="muted" sx={{ textAlign: "right" }}>
                {duration(own.reduce((sum, bar) => sum + bar.seconds, 0))}
              </Box>
            </Fragment>
          );
        })}
        <span />
        <Box className="muted" sx={{ display: "flex", justifyContent: "space-between" }}>
          {[0, 0.5, 1].map((part) => (
            <span key={part}>{duration(part * end)}</span>
          ))}
        </Box>
      </Box>
    </Panel>
  );
}
