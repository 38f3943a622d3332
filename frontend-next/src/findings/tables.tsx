import type { Job, Schemas } from "@/api/client";
import { href } from "@/shell/address";
import { place, sentence } from "@/text/format";
import { Badge } from "@/ui/badges";
import { DataTable, type TableColumn } from "@/ui/DataTable";
import { Ago, Link, Small } from "@/ui/text";

type Finding = Schemas["Finding"];
export type Tracked = Schemas["FindingView"];

const VERDICTS = {
  real_bug: { label: "Real bug", tone: "bad" },
  unknown: { label: "Unconfirmed", tone: "doubtful" },
  false_positive: { label: "False positive", tone: "muted" },
} as const;
const STATUS_TONES = { open: "accent", regressed: "bad", fixed: "good", dismissed: "muted" } as const;

export const VerdictBadge = ({ verdict }: { verdict: Finding["verdict"] }) => (
  <Badge tone={VERDICTS[verdict].tone}>{VERDICTS[verdict].label}</Badge>
);

export const StatusBadge = ({ status }: { status: Tracked["status"] }) => (
  <Badge tone={STATUS_TONES[status]}>{sentence(status)}</Badge>
);

export const titleOf = (finding: Finding) => finding.title || finding.crash_type;

const columns = <T extends Finding>(link: (finding: T) => string): TableColumn<T>[] => [
  {
    title: "Finding",
    cell: (finding) => (
      <>
        <Link href={link(finding)}>{titleOf(finding)}</Link>
        <Small>
          <code>{place(finding.file, finding.line)}</code>
        </Small>
      </>
    ),
  },
  { title: "Verdict", tight: true, cell: (finding) => <VerdictBadge verdict={finding.verdict} /> },
  { title: "Severity", tight: true, extra: true, cell: (finding) => sentence(finding.severity ?? "") },
];

export function TrackedFindings({ findings }: { findings: Tracked[] }) {
  const all: TableColumn<Tracked>[] = [
    ...columns<Tracked>(({ id, repository }) => href("/finding", { id, repository })),
    { title: "Status", tight: true, extra: true, cell: (finding) => <StatusBadge status={finding.status} /> },
    { title: "Repository", extra: true, cell: (finding) => finding.repository },
    { title: "Last seen", numeric: true, extra: true, cell: (finding) => <Ago time={finding.last_seen} /> },
  ];
  return <DataTable label="Findings" rows={findings} columns={all} />;
}

export function TaskFindings({ job, findings }: { job: Job; findings: Finding[] }) {
  const order = Object.keys(VERDICTS);
  const gravestFirst = findings.toSorted((one, other) => order.indexOf(one.verdict) - order.indexOf(other.verdict));
  const link = ({ id }: Finding) => href("/finding", { id, task: job.job_id });
  return <DataTable label="Findings" rows={gravestFirst} columns={columns(link)} step={5} />;
}
