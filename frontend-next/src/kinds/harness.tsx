import type { Job, Schemas } from "@/api/client";
import { Coverage } from "@/coverage/Coverage";
import { fileHref, href, taskHref, useAddress } from "@/shell/address";
import { BUILD, REF, SOURCES, TIME } from "@/submit/common";
import { chain } from "@/task/StageGraph";
import { baseName, percent, place } from "@/text/format";
import { Badge } from "@/ui/badges";
import { DataTable, type TableColumn } from "@/ui/DataTable";
import { BOX, DURATION } from "@/ui/fields";
import { Facts, RatioStat } from "@/ui/figures";
import { Choice } from "@/ui/forms";
import { Column, Columns, Panel, Row } from "@/ui/layout";
import { EmptyPanel } from "@/ui/states";
import { Link, Prose, Small } from "@/ui/text";
import { FilePanel } from "@/viewers/FilePanel";
import { Bugs, CrashBadges, Crashes, Effort } from "./fuzz";
import type { Kind, KindForm } from "./kind";

type Result = Schemas["HarnessResult"];

const resultOf = (job: Job) => job.result as Result | null;

const TRIALS: Record<Result["run"]["status"], string> = {
  success: "Reaches the function",
  no_harness: "No harness could be built",
  not_run: "Not run",
  not_reached: "Never reaches the function",
  input_independent: "The input makes no difference",
};

const STUBS: TableColumn<Schemas["Stub"]>[] = [
  {
    title: "Stub",
    cell: (stub) => (
      <>
        <code>{stub.name}</code>
        <Small>{stub.kind}</Small>
      </>
    ),
  },
  {
    title: "What it does, and why",
    cell: (stub) => (
      <>
        <Prose text={stub.behaviour} />
        <Small>
          <Prose text={stub.reason} />
        </Small>
      </>
    ),
  },
];

function Figures({ job }: { job: Job }) {
  if (job.spec?.knowledge_only) return null;
  return (
    <>
      <RatioStat label="The function's branches" ratio={resultOf(job)?.function_coverage ?? { covered: 0, total: 0 }} />
      <Bugs job={job} />
      <Effort job={job} />
    </>
  );
}

function Candidates({ job, candidates }: { job: Job; candidates: Result["candidates"] }) {
  const columns: TableColumn<Schemas["FunctionPlace"]>[] = [
    { title: "Function", cell: (each) => <code>{each.signature}</code> },
    { title: "Where", cell: (each) => <code>{place(each.file, each.line)}</code> },
    {
      title: "Choose",
      tight: true,
      cell: (each) => (
        <Link href={href("/new", { like: job.job_id, file: place(each.file, each.line) })}>Use this one</Link>
      ),
    },
  ];
  return (
    <Panel title="Which one is meant?">
      <DataTable label="Candidates" rows={candidates} columns={columns} />
    </Panel>
  );
}

function Outcome({ job }: { job: Job }) {
  const result = resultOf(job);
  if (!result) return null;
  const { function: target, run } = result;
  if (!target) return result.candidates.length > 0 && <Candidates job={job} candidates={result.candidates} />;
  const hasTrial = !job.spec?.knowledge_only;
  const source = result.function_coverage.total
    ? taskHref(job.job_id, { tab: "coverage", file: target.file, line: target.line })
    : fileHref(job.job_id, `source/${target.file}`, target.line);
  const about = (
    <Column>
      <Panel
        title={target.name}
        note={hasTrial && <Badge tone={run.status === "success" ? "good" : "doubtful"}>{TRIALS[run.status]}</Badge>}
        padded
      >
        <Facts
          facts={{
            Signature: <code>{target.signature}</code>,
            Defined: (
              <Link href={source} mono>
                {place(target.file, target.line)}
              </Link>
            ),
            Trial: run.detail && <Prose text={run.detail} />,
            "Called through": result.route === "caller" && <code>{result.entry}</code>,
            "Written by": result.author && (result.author === "model" ? "A model" : "Analysis"),
            Repairs: result.retries,
            "Indexed with": result.index,
            Kept: hasTrial && (
              <Row sx={{ rowGap: 0 }}>
                {["harness_spec.json", "compile.log", "run.log"].map((path) => (
                  <Link key={path} href={fileHref(job.job_id, path)}>
                    {path}
                  </Link>
                ))}
              </Row>
            ),
          }}
        />
      </Panel>
      {result.stubs.length > 0 && (
        <Panel title="Stubs" note="A crash that rests on one is not a real bug">
          <DataTable label="Stubs" rows={result.stubs} columns={STUBS} step={6} />
        </Panel>
      )}
    </Column>
  );
  return (
    <>
      <Crashes job={job} />
      {result.harness ? (
        <Columns widths="1fr 1.4fr">
          {about}
          <FilePanel jobId={job.job_id} path={result.harness} maxHeight="420px" />
        </Columns>
      ) : (
        about
      )}
    </>
  );
}

function Knowledge({ job }: { job: Job }) {
  const address = useAddress();
  const paths = resultOf(job)?.artifacts ?? [];
  const path =
    paths.find((each) => each === address.query.path) ?? paths.find((each) => each.endsWith(".md")) ?? paths[0];
  if (!path) {
    return <EmptyPanel title="Nothing has been gathered about the function" />;
  }
  const choices = Object.fromEntries(paths.map((each) => [each, baseName(each)]));
  return (
    <FilePanel
      jobId={job.job_id}
      path={path}
      line={address.line}
      onSelect={(line) => address.replace({ line })}
      actions={
        <Choice
          label="Artifact"
          value={path}
          choices={choices}
          onChange={(path) => address.push({ path, line: null })}
        />
      }
    />
  );
}

export const harness: Kind = {
  label: "Function harness",
  graph: chain(
    "init",
    "function-knowledge",
    "function-harness",
    "function-trial",
    "function-verdicts",
    "function-report",
  ),
  outcome(job) {
    const result = resultOf(job);
    return (
      <Row>
        <code>{result?.function?.name}</code>
        {result?.function_coverage.total ? `${percent(result.function_coverage)} of its branches` : null}
        <CrashBadges job={job} />
      </Row>
    );
  },
  Figures,
  Result: Outcome,
  tabs: { knowledge: { label: "Knowledge", view: Knowledge }, coverage: { label: "Coverage", view: Coverage } },
};

export const harnessForm: KindForm = {
  question: "Can this one function be fuzzed, and what does it need?",
  main: [
    SOURCES,
    {
      name: "function",
      label: "Function",
      placeholder: "parse_header",
      help: "Static ones too.",
      required: "Name the function.",
    },
    { name: "file", label: "File", placeholder: "src/header.c", help: "Only where several functions have that name." },
    { name: "knowledge_only", label: "Only gather knowledge, and write no harness", ...BOX },
  ],
  more: [
    REF,
    TIME,
    { name: "trial_seconds", label: "Length of the trial", placeholder: "10s", ...DURATION },
    {
      name: "artifacts",
      label: "Knowledge to gather",
      placeholder: "All of it",
      help: "Any of report.json, report.md, source, bundle, calls and params.",
      read: (text) => text.split(/[\s,]+/).filter(Boolean),
      show: (names: string[]) => names.join(", "),
    },
    { name: "knowledge_dir", label: "Reuse the knowledge of", placeholder: "task:ID" },
    ...BUILD,
  ],
};
