import { downloadUrl, upload, type Job, type Schemas } from "@/api/client";
import { REF, REPOSITORY, SOURCES, TIME } from "@/submit/common";
import { chain } from "@/task/StageGraph";
import { counted, NONE, place, whole } from "@/text/format";
import { Badge } from "@/ui/badges";
import { DownloadButton } from "@/ui/buttons";
import { DataTable, type TableColumn } from "@/ui/DataTable";
import { LINES } from "@/ui/fields";
import { Stat } from "@/ui/figures";
import { Panel, Row } from "@/ui/layout";
import { Empty, EmptyPanel } from "@/ui/states";
import { Prose, Small } from "@/ui/text";
import type { Kind, KindForm } from "../kind";
import { Advisories } from "./Advisories";

type Result = Schemas["AuditResult"];

const REPORTS = {
  Markdown: "audit/report.md",
  JSON: "run_summary.json",
  SARIF: "findings.sarif",
};
// It is written only where there is something to state.
const VEX = { OpenVEX: "audit/openvex.json" };

const resultOf = (job: Job) => job.result as Result | null;

const countOf = (job: Job, verdict: Schemas["AuditFinding"]["verdict"]) =>
  resultOf(job)?.findings.filter((finding) => finding.verdict === verdict).length;

function Figures({ job }: { job: Job }) {
  const dependencies = resultOf(job)?.dependencies;
  const direct = dependencies && `${whole(dependencies.filter((each) => each.direct).length)} direct`;
  return (
    <>
      <Stat label="Reachable" value={countOf(job, "reachable") ?? NONE} note="your code leads to them" />
      <Stat label="Unknown" value={countOf(job, "unknown") ?? NONE} note="could not be decided" />
      <Stat label="Unreachable" value={countOf(job, "unreachable") ?? NONE} note="nothing leads to them" />
      <Stat label="Dependencies" value={dependencies?.length ?? NONE} note={direct} />
    </>
  );
}

function Findings({ job }: { job: Job }) {
  const result = resultOf(job);
  if (!result) return null;
  const { source, age_days: days } = result.advisory_data;
  const age = days === null ? "" : days ? `, ${counted(days, "day")} old` : ", of that day";
  return (
    <>
      {result.findings.length ? (
        <Advisories jobId={job.job_id} findings={result.findings} note={`from ${source}${age}`} />
      ) : (
        <EmptyPanel title="No advisory affects these versions">{`By ${source}${age}.`}</EmptyPanel>
      )}
      <Row>
        <span className="muted">The report as</span>
        {Object.entries({ ...REPORTS, ...(result.findings.length > 0 && VEX) }).map(([format, path]) => (
          <DownloadButton key={format} url={downloadUrl(job.job_id, path)}>
            {format}
          </DownloadButton>
        ))}
      </Row>
    </>
  );
}

const DEPENDENCIES: TableColumn<Result["dependencies"][number]>[] = [
  {
    title: "Package",
    cell: ({ name, assumed, unavailable }) => (
      <>
        {name}
        <Small>
          <Prose text={[assumed && `Version assumed: ${assumed}`, unavailable].filter(Boolean).join(". ")} />
        </Small>
      </>
    ),
  },
  { title: "Version", tight: true, cell: (each) => <code>{each.version}</code> },
  {
    title: "Required by",
    cell: (each) =>
      each.direct ? <code>{place(each.declared_in, each.declared_line)}</code> : each.required_by.join(", "),
  },
  { title: "Imported as", extra: true, cell: (each) => <code>{each.imports.join(", ")}</code> },
];

function Dependencies({ job }: { job: Job }) {
  const result = resultOf(job);
  return (
    <Panel title="Dependencies" note={result && `from ${result.dependency_files.join(", ")}`}>
      {result ? (
        <DataTable label="Dependencies" rows={result.dependencies} columns={DEPENDENCIES} />
      ) : (
        <Empty title="They are listed once the audit has finished" />
      )}
    </Panel>
  );
}

export const audit: Kind = {
  label: "Audit",
  graph: chain("init", "dependencies", "advisories", "reachability", "audit-report"),
  outcome(job) {
    const [reachable, unknown] = [countOf(job, "reachable"), countOf(job, "unknown")];
    return (
      <Row>
        {counted(resultOf(job)?.findings.length ?? 0, "advisory", "advisories")}
        {Boolean(reachable) && <Badge tone="bad">{reachable} reachable</Badge>}
        {Boolean(unknown) && <Badge tone="doubtful">{unknown} unknown</Badge>}
      </Row>
    );
  },
  Figures,
  Result: Findings,
  tabs: { dependencies: { label: "Dependencies", view: Dependencies } },
};

export const auditForm: KindForm = {
  question: "Which known vulnerabilities in my Python dependencies can my code reach?",
  main: [
    SOURCES,
    {
      name: "advisories",
      label: "Advisories",
      placeholder: "Ask OSV's API",
      help: "To work offline, upload OSV's bulk zip for PyPI.",
      attach: { label: "Upload the zip", take: upload },
      read: (text, attached) => attached.get(text) ?? text,
    },
  ],
  more: [
    REF,
    {
      name: "python_version",
      label: "Python version",
      placeholder: "3.12",
      help: "For markers and unpinned requirements.",
    },
    TIME,
    REPOSITORY,
    {
      name: "dependency_files",
      label: "Dependency files",
      help: "One a line. Left empty, they are looked for.",
      ...LINES,
    },
  ],
};
