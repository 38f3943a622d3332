import Typography from "@mui/material/Typography";
import type { Job, Schemas } from "@/api/client";
import { taskHref } from "@/shell/address";
import { TIME } from "@/submit/common";
import { chain } from "@/task/StageGraph";
import { shortId } from "@/text/format";
import { Badge } from "@/ui/badges";
import { NUMBER } from "@/ui/fields";
import { Panel } from "@/ui/layout";
import { Warnings } from "@/ui/states";
import { Link, Prose } from "@/ui/text";
import { CallPath } from "./audit/CallPath";
import type { Kind, KindForm } from "./kind";

const SUPPORT = {
  checked: <Badge tone="good">Evidence checked</Badge>,
  unsupported: <Badge tone="doubtful">Cites no evidence</Badge>,
  refused: <Badge tone="bad">Answer refused</Badge>,
};

const resultOf = (job: Job) => job.result as Schemas["AskResult"] | null;

function Result({ job }: { job: Job }) {
  const result = resultOf(job);
  if (!result) return null;
  return (
    <Panel
      title="The model's answer"
      note={SUPPORT[result.support]}
      actions={<Link href={taskHref(result.about)}>About task {shortId(result.about)}</Link>}
      padded
    >
      <Typography variant="h3">{result.goal}</Typography>
      <Typography sx={{ whiteSpace: "pre-wrap", overflowWrap: "anywhere" }}>
        <Prose text={result.answer} />
      </Typography>
      <Warnings texts={result.objections} />
      <CallPath jobId={job.job_id} steps={result.evidence} />
    </Panel>
  );
}

export const ask: Kind = { label: "Question", graph: chain("converse"), outcome: (job) => resultOf(job)?.goal, Result };

export const askForm: KindForm = {
  question: "What does the model make of this finished task? Its evidence is checked.",
  followsOn: true,
  main: [
    { name: "goal", label: "Question", required: "Write a question.", minRows: 3 },
    { name: "code_url", label: "About", placeholder: "task:ID", required: "Name the task.", read: (text) => [text] },
  ],
  more: [TIME, { name: "step_limit", label: "Most steps", ...NUMBER }],
};
