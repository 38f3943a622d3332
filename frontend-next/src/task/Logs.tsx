import NextLink from "next/link";
import { isActive, stageKey, type Job } from "@/api/client";
import { useAddress } from "@/shell/address";
import { duration } from "@/text/durations";
import { counted } from "@/text/format";
import { StatusIcon } from "@/ui/badges";
import { Column, Columns, Panel, Scroller } from "@/ui/layout";
import { EmptyPanel, ProblemAlert } from "@/ui/states";
import { Link, useNow } from "@/ui/text";
import { TALL } from "@/viewers/LineWindow";
import { LogPanel } from "@/viewers/LogPanel";
import { secondsOf } from "./Timeline";

/** Until a stage is chosen, the log on show is that of the stage that is running. */
export function Logs({ job }: { job: Job }) {
  const address = useAddress();
  const now = useNow(isActive(job) ? 1000 : null);
  const chosen = job.stages.find((stage) => stageKey(stage) === address.query.stage);
  const current = chosen ?? job.stages.findLast(({ status }) => status === "running") ?? job.stages.at(-1);
  if (!current) {
    return <EmptyPanel title="No stage has started" />;
  }
  return (
    <Columns widths="280px 1fr">
      <Panel
        title="Stages"
        actions={chosen && isActive(job) && <Link href={address.to({ stage: null, line: null })}>Follow the task</Link>}
      >
        <Scroller label="Attempts, newest first" height={TALL} current={stageKey(current)}>
          {job.stages.toReversed().map((stage) => (
            <NextLink
              key={stageKey(stage)}
              className="item"
              href={address.to({ stage: stageKey(stage), line: null })}
              scroll={false}
              aria-current={stage === current || undefined}
            >
              <StatusIcon status={stage.status} />
              <span className="clipped">{stageKey(stage)}</span>
              {stage.retries > 0 && <span className="muted">{counted(stage.retries, "retry", "retries")}</span>}
              <span className="muted">{secondsOf(stage, now) > 0 && duration(secondsOf(stage, now))}</span>
            </NextLink>
          ))}
        </Scroller>
      </Panel>
      <Column>
        {current.error && current.error.message !== job.error?.message && (
          <ProblemAlert severity="warning" problem={current.error} />
        )}
        <LogPanel key={stageKey(current)} jobId={job.job_id} stage={current} />
      </Column>
    </Columns>
  );
}
