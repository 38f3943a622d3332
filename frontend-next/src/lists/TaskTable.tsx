import Box from "@mui/material/Box";
import { isActive, type Job } from "@/api/client";
import { kindOf } from "@/kinds";
import { taskHref } from "@/shell/address";
import { duration } from "@/text/durations";
import { compact, shortId } from "@/text/format";
import { JobBadge } from "@/ui/badges";
import { DataTable, type TableColumn } from "@/ui/DataTable";
import { Ago, Link, Small } from "@/ui/text";

function Outcome({ job }: { job: Job }) {
  if (job.error) {
    return (
      <Box sx={{ display: "grid", "& > *": { maxWidth: 520 } }}>
        <span className="clipped">{job.error.message}</span>
      </Box>
    );
  }
  const speed = job.progress?.executions_per_second;
  const doing =
    job.status === "running" && [job.stage, speed && `${compact(speed)} executions/s`].filter(Boolean).join(" · ");
  return (
    <>
      {job.result && kindOf(job).outcome(job)}
      {doing && <Small>{doing}</Small>}
    </>
  );
}

const COLUMNS: TableColumn<Job>[] = [
  {
    title: "Task",
    cell: (job) => (
      <>
        <Link href={taskHref(job.job_id)}>{job.repository}</Link>
        <Small>
          {kindOf(job).label} · <code>{shortId(job.job_id)}</code>
          {job.spec?.ref && ` · ${job.spec.ref}`}
        </Small>
      </>
    ),
  },
  { title: "Status", tight: true, cell: (job) => <JobBadge job={job} /> },
  { title: "Outcome", extra: true, cell: (job) => <Outcome job={job} /> },
  {
    title: "Time",
    numeric: true,
    extra: true,
    cell: (job) => (job.elapsed_seconds || !isActive(job) ? duration(job.elapsed_seconds) : ""),
  },
  { title: "Submitted", numeric: true, extra: true, cell: (job) => <Ago time={job.created_at} /> },
];

export const TaskTable = ({ label, jobs }: { label: string; jobs: Job[] }) => (
  <DataTable label={label} rows={jobs} columns={COLUMNS} />
);
