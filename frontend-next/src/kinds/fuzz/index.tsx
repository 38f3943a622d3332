import type { Job, Schemas } from "@/api/client";
import { Coverage } from "@/coverage/Coverage";
import { TaskFindings } from "@/findings/tables";
import { BUILD, FUZZ_CPU, REF, REPOSITORY, ROUND_TIME, SOURCES, TIME } from "@/submit/common";
import type { Graph } from "@/task/StageGraph";
import { duration } from "@/text/durations";
import { compact, counted, NONE, percent, whole } from "@/text/format";
import { Badge } from "@/ui/badges";
import { BOX, NUMBER } from "@/ui/fields";
import { RatioStat, Stat } from "@/ui/figures";
import { Panel, Row } from "@/ui/layout";
import type { Kind, KindForm } from "../kind";
import { Harnesses } from "./Harnesses";
import { Plan } from "./Plan";

const resultOf = (job: Job) => job.result as Schemas["FuzzResult"] | null;

const countOf = (job: Job, verdict: Schemas["Finding"]["verdict"]) =>
  resultOf(job)?.findings.filter((finding) => finding.verdict === verdict).length ?? 0;

const GRAPH: Graph = {
  cells: {
    init: [0, 1],
    analysis: [1, 1],
    plan: [2, 1],
    synthesize: [3, 1],
    build: [4, 1],
    run: [5, 1],
    probe: [1, 0],
    "coverage-analysis": [5, 0],
    "per-input-replay": [4, 0],
    "improve-harness": [3, 0],
    "crash-triage": [5, 2],
    "fix-harness": [4, 2],
    "re-build": [5, 3],
    "re-run": [4, 3],
    "crash-analysis": [3, 3],
    report: [6, 1],
  },
  paths: [
    "init analysis plan synthesize build run",
    "analysis probe plan",
    "run coverage-analysis per-input-replay improve-harness plan",
    "coverage-analysis report",
    "run crash-triage fix-harness synthesize",
    "crash-triage re-build re-run crash-analysis plan",
  ],
  loops: [
    { label: "Coverage loop", from: [3, 0], to: [5, 0] },
    { label: "Crash loop", from: [3, 2], to: [5, 3] },
  ],
};

/** While a task runs its progress is ahead of its result, and once it has finished the result has the last word. */
export function Effort({ job }: { job: Job }) {
  const figures = (job.status === "success" ? resultOf(job) : null) ?? job.progress;
  const { executions = 0, fuzz_cpu_seconds: cpu = 0 } = figures ?? {};
  return (
    <>
      <Stat label="Executions" value={compact(executions)} note={`in ${duration(cpu)} of CPU`} />
      {job.status === "running" ? (
        <Stat label="Executions per second" value={compact(job.progress?.executions_per_second ?? 0)} note="now" />
      ) : (
        <Stat label="Executions per CPU second" value={cpu ? compact(executions / cpu) : NONE} note="on average" />
      )}
    </>
  );
}

export function Bugs({ job }: { job: Job }) {
  const others = `${countOf(job, "unknown")} unconfirmed, ${countOf(job, "false_positive")} false`;
  return <Stat label="Real bugs" value={whole(countOf(job, "real_bug"))} note={others} />;
}

function Figures({ job }: { job: Job }) {
  const live = { covered: job.progress?.branches_covered ?? 0, total: job.progress?.branches_total ?? 0 };
  return (
    <>
      <Bugs job={job} />
      <RatioStat label="Branches covered" ratio={resultOf(job)?.coverage.branches ?? live} />
      <Effort job={job} />
    </>
  );
}

export function Crashes({ job }: { job: Job }) {
  const { findings = [], fixed = [] } = resultOf(job) ?? {};
  if (!findings.length && !fixed.length) return null;
  return (
    <Panel title="Findings" note={fixed.length > 0 && `${counted(fixed.length, "earlier finding")} no longer crashed`}>
      {findings.length > 0 && <TaskFindings job={job} findings={findings} />}
    </Panel>
  );
}

export function CrashBadges({ job }: { job: Job }) {
  const [real, unknown] = [countOf(job, "real_bug"), countOf(job, "unknown")];
  return (
    <>
      {real > 0 && <Badge tone="bad">{counted(real, "real bug")}</Badge>}
      {unknown > 0 && <Badge tone="doubtful">{unknown} unconfirmed</Badge>}
    </>
  );
}

export const fuzz: Kind = {
  label: "Fuzzing",
  graph: GRAPH,
  outcome(job) {
    const branches = resultOf(job)?.coverage.branches;
    return (
      <Row>
        {branches?.total ? `${percent(branches)} of branches` : null}
        <CrashBadges job={job} />
      </Row>
    );
  },
  Figures,
  Result: Crashes,
  tabs: {
    harnesses: { label: "Harnesses", view: Harnesses },
    plan: { label: "Plan", view: Plan },
    coverage: { label: "Coverage", view: Coverage },
  },
};

export const fuzzForm: KindForm = {
  question: "Which inputs crash this C or C++ repository?",
  main: [SOURCES, TIME, FUZZ_CPU, { name: "stop_on_first", label: "Stop at the first real bug", ...BOX }],
  more: [
    REF,
    { name: "workers", label: "Workers", placeholder: "Automatic", ...NUMBER },
    ROUND_TIME,
    REPOSITORY,
    ...BUILD,
    { name: "fresh", label: "Start afresh, without the corpus of earlier tasks", ...BOX },
  ],
};
