import { useQuery } from "@tanstack/react-query";
import { answer, api, isActive, type Job, type Schemas } from "@/api/client";
import { folderKey } from "@/api/queries";
import { sentence, whole } from "@/text/format";
import { Badge } from "@/ui/badges";
import { DataTable, type TableColumn } from "@/ui/DataTable";
import { Panel } from "@/ui/layout";
import { Prose, Small } from "@/ui/text";

const TONES = { asked: "accent", unanswered: "muted", rejected: "doubtful", kept: "good" } as const;

const COLUMNS: TableColumn<Schemas["Matter"]>[] = [
  {
    title: "Question",
    cell: (each) => (
      <>
        {sentence(each.skill)}
        <Small>{each.question}</Small>
      </>
    ),
  },
  { title: "Outcome", tight: true, cell: ({ status }) => <Badge tone={TONES[status]}>{sentence(status)}</Badge> },
  { title: "Why", cell: (each) => <Prose text={each.detail} /> },
  { title: "Branches gained", numeric: true, extra: true, cell: (each) => whole(each.branches_gained) },
];

export function Proposals({ job }: { job: Job }) {
  const matters = useQuery({
    queryKey: folderKey(job.job_id, "proposals"),
    queryFn: () => answer(api.GET("/api/task/{job_id}/proposals", { params: { path: { job_id: job.job_id } } })),
  }).data?.matters;
  if (!matters?.length) return null;
  const rows = matters.map((each) =>
    each.status === "asked" && !isActive(job) ? { ...each, status: "unanswered" as const } : each,
  );
  return (
    <Panel title="What became of its proposals">
      <DataTable label="Proposals" rows={rows} columns={COLUMNS} step={5} />
    </Panel>
  );
}
