import type { Job } from "@/api/client";
import type { Sample } from "@/api/events";
import { kindOf } from "@/kinds";
import { taskHref } from "@/shell/address";
import { duration } from "@/text/durations";
import { compact, counted, dollars, moment, shortId } from "@/text/format";
import { Facts, Stat, Stats } from "@/ui/figures";
import { Columns, Panel } from "@/ui/layout";
import { Warnings } from "@/ui/states";
import { Link } from "@/ui/text";
import { Charts } from "./Charts";
import { StageGraph } from "./StageGraph";
import { Timeline } from "./Timeline";

export function Summary({ job, samples }: { job: Job; samples: Sample[] }) {
  const { Figures, Result, graph } = kindOf(job);
  const { spec, model, result } = job;
  const warnings = result && "warnings" in result ? result.warnings : [];
  const doing = job.status === "queued" ? "Waiting in the queue" : job.status === "running" && job.progress?.message;
  const limit = spec?.total_time_budget ? `of at most ${duration(spec.total_time_budget)}` : "no limit";
  return (
    <>
      <Warnings texts={[...job.stages.flatMap((stage) => stage.warnings), ...warnings]} />
      <Stats>
        {Figures && <Figures job={job} />}
        {model && (
          <Stat
            label="Model tokens"
            value={(model.estimated ? "≈ " : "") + compact(model.tokens)}
            note={model.cost === null ? counted(model.requests, "request") : dollars(model.cost)}
          />
        )}
        <Stat label="Time" value={duration(job.elapsed_seconds)} note={limit} />
      </Stats>
      <Result job={job} />
      <Panel title="Stages" note={doing}>
        <StageGraph job={job} graph={graph} />
      </Panel>
      {samples.length > 1 && <Charts samples={samples} />}
      <Columns widths="2fr 1fr">
        <Timeline job={job} />
        <Panel title="Details" padded>
          <Facts
            facts={{
              Source: spec?.code_url.startsWith("upload:") ? "An uploaded archive" : spec?.code_url,
              Ref: spec?.ref,
              Submitted: moment(job.created_at),
              Ended: job.finished_at && moment(job.finished_at),
              "CPU limit": spec?.fuzz_cpu_budget && duration(spec.fuzz_cpu_budget),
              Workers: spec?.workers,
              Model: spec?.model ?? "None",
              "Build command": spec?.build_command && <code>{spec.build_command}</code>,
              Image: spec?.image,
              "Corpus from": job.started_from && (
                <Link href={taskHref(job.started_from)} mono>
                  {shortId(job.started_from)}
                </Link>
              ),
              Folder: <code>{job.output_dir}</code>,
            }}
          />
        </Panel>
      </Columns>
    </>
  );
}
