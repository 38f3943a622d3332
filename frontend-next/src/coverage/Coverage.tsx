import { useQuery } from "@tanstack/react-query";
import { useMemo } from "react";
import { isActive, type Job, type Schemas } from "@/api/client";
import { coverageQuery, sourceQuery } from "@/api/queries";
import { useAddress } from "@/shell/address";
import { counted, whole } from "@/text/format";
import { Badge } from "@/ui/badges";
import { RatioStat, Stat, Stats } from "@/ui/figures";
import { Column, Columns, Panel, Scroller } from "@/ui/layout";
import { EmptyPanel, Loaded, Warnings } from "@/ui/states";
import { Link } from "@/ui/text";
import { FilePanel } from "@/viewers/FilePanel";
import { TALL } from "@/viewers/LineWindow";
import { FileTree } from "./FileTree";
import { Frontier, never } from "./Frontier";

type Report = Schemas["CoverageReport"];

export function Coverage({ job }: { job: Job }) {
  const nothing = (
    <EmptyPanel title="Coverage has not been measured">
      {isActive(job) && "It is, after the first round of fuzzing."}
    </EmptyPanel>
  );
  return (
    <Loaded query={useQuery(coverageQuery(job))}>
      {(report) => (report ? <Measured job={job} report={report} /> : nothing)}
    </Loaded>
  );
}

function Measured({ job, report }: { job: Job; report: Report }) {
  const address = useAddress();
  const { file } = address.query;
  const gaps = [
    report.unknown_inputs &&
      `The coverage of ${counted(report.unknown_inputs, "input")} that crashed, hung or ran out of time is unknown.`,
    report.unmeasured_harnesses.length && `Not measured: ${report.unmeasured_harnesses.join(", ")}.`,
  ];
  return (
    <>
      {!file && (
        <Stats>
          <RatioStat label="Branches" ratio={report.totals.branches} />
          <RatioStat label="Functions" ratio={report.totals.functions} />
          <RatioStat label="Lines" ratio={report.totals.lines} />
          <Stat
            label="Blocked branches"
            value={whole(report.frontier.blocked_total)}
            note="in the library's own code"
          />
        </Stats>
      )}
      <Warnings texts={gaps.filter((gap) => typeof gap === "string")} />
      <Columns widths="300px 1fr">
        <Panel
          title="Branches by file"
          actions={file && <Link href={address.to({ file: null, line: null })}>All files</Link>}
        >
          <Scroller label="Source files" height={TALL} current={file}>
            <FileTree files={report.files} />
          </Scroller>
        </Panel>
        <Column>
          {file && <AnnotatedSource job={job} report={report} file={file} />}
          <Frontier key={file} frontier={report.frontier} file={file} />
        </Column>
      </Columns>
    </>
  );
}

function AnnotatedSource({ job, report, file }: { job: Job; report: Report; file: string }) {
  const address = useAddress();
  const source = useQuery(sourceQuery(job, file));
  const lines = source.data?.coverage;
  const marks = useMemo(() => {
    const kinds = { covered: lines?.covered_lines, partial: lines?.partial_lines, missed: lines?.missed_lines };
    return new Map(
      Object.entries(kinds).flatMap(([mark, numbers = []]) => numbers.map((line) => [line, mark] as const)),
    );
  }, [lines]);
  const blocked = report.frontier.blocked.filter((branch) => branch.file === file).toReversed();
  const notes = new Map(blocked.map((branch) => [branch.line, `← ${branch.condition} is ${never(branch)}`]));
  const legend = (
    <>
      <Badge tone="good">Ran</Badge>
      <Badge tone="doubtful">One way only</Badge>
      <Badge tone="bad">Never ran</Badge>
    </>
  );
  return (
    <Loaded query={source}>
      {({ path }) => (
        <FilePanel
          jobId={job.job_id}
          path={path}
          title={file}
          note={lines ? legend : !report.final && "Lines are coloured once the task has ended"}
          line={address.line}
          onSelect={(line) => address.replace({ line })}
          marks={marks}
          notes={notes}
        />
      )}
    </Loaded>
  );
}
