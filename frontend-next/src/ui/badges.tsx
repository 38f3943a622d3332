import Box from "@mui/material/Box";
import { CircleCheck, CirclePause, CircleX, Clock, LoaderCircle } from "lucide-react";
import type { ReactNode } from "react";
import type { Job, Stage } from "@/api/client";

type Tone = "good" | "doubtful" | "bad" | "accent" | "muted";

export function Badge({ tone = "muted", children }: { tone?: Tone; children: ReactNode }) {
  return (
    <Box
      component="span"
      sx={{
        display: "inline-flex",
        alignItems: "center",
        gap: 0.5,
        px: 0.875,
        py: "1px",
        borderRadius: 1,
        typography: "caption",
        fontWeight: 550,
        whiteSpace: "nowrap",
        verticalAlign: "middle",
        color: `var(--${tone})`,
        background: `color-mix(in srgb, var(--${tone}) 10%, var(--paper))`,
        "& .lucide": { width: 12, height: 12 },
      }}
    >
      {children}
    </Box>
  );
}

export const STATUSES = {
  queued: { label: "Queued", tone: "muted", icon: Clock },
  waiting: { label: "Waiting", tone: "muted", icon: Clock },
  running: { label: "Running", tone: "accent", icon: LoaderCircle },
  success: { label: "Finished", tone: "good", icon: CircleCheck },
  error: { label: "Failed", tone: "bad", icon: CircleX },
  stopped: { label: "Stopped", tone: "doubtful", icon: CirclePause },
} as const;

export function StatusIcon({ status }: { status: Job["status"] | Stage["status"] }) {
  const { icon: Icon, tone, label } = STATUSES[status];
  const className = status === "running" ? "spinning" : undefined;
  return <Icon role="img" aria-label={label} className={className} color={`var(--${tone})`} />;
}

export function JobBadge({ job }: { job: Job }) {
  const { icon: Icon, tone, label } = STATUSES[job.status];
  return (
    <Badge tone={tone}>
      <Icon className={job.status === "running" ? "spinning" : undefined} />
      {job.stopping ? "Stopping" : label}
    </Badge>
  );
}
