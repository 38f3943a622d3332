import type { Job, Schemas } from "@/api/client";
import { href } from "@/shell/address";
import { BUILD, REF, SOURCES, TIME } from "@/submit/common";
import { chain } from "@/task/StageGraph";
import { NONE, sentence } from "@/text/format";
import { Badge } from "@/ui/badges";
import { Facts, Stat } from "@/ui/figures";
import { Panel } from "@/ui/layout";
import { Link } from "@/ui/text";
import type { Kind, KindForm } from "./kind";

const TONES = { fixed: "good", still_crashes: "bad", crashes_differently: "doubtful" } as const;

const resultOf = (job: Job) => job.result as Schemas["ReproResult"] | null;

function outcome(job: Job) {
  const result = resultOf(job);
  return result && <Badge tone={TONES[result.outcome]}>{sentence(result.outcome)}</Badge>;
}

function Figures({ job }: { job: Job }) {
  return (
    <Stat
      label="Outcome"
      value={sentence(resultOf(job)?.outcome ?? NONE)}
      note="of the finding's input, on this source"
    />
  );
}

function Result({ job }: { job: Job }) {
  const id = job.spec?.finding;
  const finding = (
    <Link href={href("/finding", { id, repository: job.repository })} mono>
      {id}
    </Link>
  );
  return (
    <Panel title="Replay" padded>
      <Facts facts={{ Finding: finding, Detail: resultOf(job)?.detail }} />
    </Panel>
  );
}

export const repro: Kind = { label: "Replay", graph: chain("init", "analysis", "repro"), outcome, Figures, Result };

export const reproForm: KindForm = {
  question: "Does this finding still crash in other source, such as a branch with the fix?",
  followsOn: true,
  main: [{ name: "finding", label: "Finding", required: "Give the finding's id." }, REF, SOURCES],
  more: [TIME, ...BUILD],
};
