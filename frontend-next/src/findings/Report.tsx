import { useQuery } from "@tanstack/react-query";
import { downloadUrl, type Job, type Schemas } from "@/api/client";
import { sourceQuery } from "@/api/queries";
import { fileHref, useAddress } from "@/shell/address";
import { baseName, counted, sentence } from "@/text/format";
import { Badge } from "@/ui/badges";
import { CopyButton, DownloadButton } from "@/ui/buttons";
import { DataTable, type TableColumn } from "@/ui/DataTable";
import { Facts } from "@/ui/figures";
import { Column, Columns, Panel, Row } from "@/ui/layout";
import { Loaded } from "@/ui/states";
import { Block, Link, Prose, Small } from "@/ui/text";
import { FilePanel } from "@/viewers/FilePanel";
import { fileOf, hasSource, Stacks, stacksOf } from "./Stacks";

type Report = Schemas["CrashReport"];

const SIDES = { library: ["Library", "bad"], harness: ["Harness", "accent"], neither: ["Neither", "muted"] } as const;
const EVIDENCE: TableColumn<Schemas["Evidence"]>[] = [
  {
    title: "Points to",
    tight: true,
    cell: ({ points_to }) => <Badge tone={SIDES[points_to][1]}>{SIDES[points_to][0]}</Badge>,
  },
  { title: "From", tight: true, extra: true, cell: (each) => sentence(each.source) },
  { title: "Observation", cell: (each) => <Prose text={each.text} /> },
];

export function Report({ job, id, report }: { job: Job; id: string; report: Report }) {
  const folder = `crashes/${id}`;
  const { frame: chosen } = useAddress().query;
  const frames = stacksOf(report.trace).flatMap((stack) => stack.frames.filter(hasSource));
  const frame =
    frames.find(({ key }) => key === chosen) ?? frames.find(({ origin }) => origin === "library") ?? frames[0];
  const reproducer = report.reproduction?.reproducer;
  const commands = reproducer?.commands.join("\n") ?? "";
  const isMinimised = report.files.includes("input.min");
  const sample = `${folder}/samples/${report.sample}`;
  const original = report.files.includes("input") ? `${folder}/input` : `${sample}/input`;
  return (
    <>
      {report.evidence.length > 0 && (
        <Panel title="Evidence">
          <DataTable label="Evidence" rows={report.evidence} columns={EVIDENCE} />
        </Panel>
      )}
      {report.opinion && (
        <Panel
          title="A model's opinion"
          note={`By ${report.opinion.model}. Its reasoning is unchecked, and decides nothing`}
          padded
        >
          <Facts
            facts={{
              "At fault": sentence(report.opinion.fault),
              Reasoning: <Prose text={report.opinion.reasoning} />,
              "Suggested fix": report.opinion.fix,
            }}
          />
        </Panel>
      )}
      {frame && (
        <Columns widths="minmax(280px, 1fr) 2.4fr">
          <Stacks trace={report.trace} current={frame.key} />
          <FrameSource job={job} folder={folder} report={report} frame={frame} />
        </Columns>
      )}
      <Columns>
        <Column>
          <FilePanel
            jobId={job.job_id}
            path={isMinimised ? `${folder}/input.min` : original}
            title={isMinimised ? "Minimised input" : "Input"}
            actions={isMinimised && <DownloadButton url={downloadUrl(job.job_id, original)}>Original</DownloadButton>}
            maxHeight="240px"
            hex
          />
          {report.calls.length > 0 && (
            <Panel title="The fewest calls that still crash" padded>
              <Block>{report.calls.join("\n")}</Block>
            </Panel>
          )}
        </Column>
        <FilePanel jobId={job.job_id} path={`${sample}/report.txt`} title="Raw report" maxHeight="240px" />
      </Columns>
      {reproducer && (
        <FilePanel
          jobId={job.job_id}
          path={`${folder}/${reproducer.file}`}
          title="Reproducer"
          note={reproducer.file}
          maxHeight="360px"
        >
          <Column sx={{ p: 2, gap: 1, borderTop: 1, borderColor: "divider" }}>
            <Row sx={{ justifyContent: "space-between" }}>
              <Small>
                Save it in the repository&apos;s root
                {reproducer.needs_harness && ", with the folder harness from the bundle"}, and run{" "}
                {counted(reproducer.commands.length, "command")}:
              </Small>
              <CopyButton text={commands}>Copy commands</CopyButton>
            </Row>
            <Block>{commands}</Block>
          </Column>
        </FilePanel>
      )}
    </>
  );
}

function FrameSource({
  job,
  folder,
  report,
  frame,
}: {
  job: Job;
  folder: string;
  report: Report;
  frame: Schemas["Frame"];
}) {
  // A harness may have been rewritten since, so the copy that was saved with the crash is the one that matches.
  const saved = frame.origin === "harness" && report.files.find((file) => file === `harness/${baseName(frame.file)}`);
  const source = useQuery({ ...sourceQuery(job, frame.file), enabled: !saved });
  const panel = (path: string) => (
    <FilePanel
      jobId={job.job_id}
      path={path}
      title={fileOf(frame)}
      note={<Link href={fileHref(job.job_id, path, frame.line)}>Open at line {frame.line}</Link>}
      line={frame.line}
      maxHeight="420px"
    />
  );
  return saved ? panel(`${folder}/${saved}`) : <Loaded query={source}>{({ path }) => panel(path)}</Loaded>;
}
