import Tab from "@mui/material/Tab";
import Tabs from "@mui/material/Tabs";
import NextLink from "next/link";
import type { ComponentType } from "react";
import { isActive, stageKey, type Job } from "@/api/client";
import { useEvents } from "@/api/events";
import { kindOf } from "@/kinds";
import { href, oneOf, taskHref, useAddress } from "@/shell/address";
import { baseName } from "@/text/format";
import { JobBadge } from "@/ui/badges";
import { Column, Page } from "@/ui/layout";
import { ProblemAlert } from "@/ui/states";
import { Ago, Link } from "@/ui/text";
import { Files } from "./Files";
import { Logs } from "./Logs";
import { Steering } from "./Steering";
import { Summary } from "./Summary";
import { Transcript } from "./Transcript";

export type TaskTabs = Record<string, { label: string; view: ComponentType<{ job: Job }> }>;

export function TaskPage({ job }: { job: Job }) {
  const samples = useEvents(job);
  const kind = kindOf(job);
  const tabs: TaskTabs = {
    ...kind.tabs,
    logs: { label: "Logs", view: Logs },
    files: { label: "Files", view: Files },
    ...(job.spec?.model ? { transcript: { label: "Transcript", view: Transcript } } : {}),
  };
  const tab = oneOf(tabs, useAddress().query.tab) ?? "";
  const View = tabs[tab]?.view;
  const repository = job.repository ?? "";
  return (
    <Page
      title={baseName(repository)}
      badges={<JobBadge job={job} />}
      subtitle={
        <>
          <span>{kind.label}</span>
          <Link href={href("/tasks", { repository })}>{repository}</Link>
          {job.commit && <code>at {job.commit.slice(0, 12)}</code>}
          <code>{job.job_id}</code>
          <span>
            submitted <Ago time={job.created_at} />
          </span>
          {job.batch_id && <Link href={taskHref(job.batch_id)}>Its batch</Link>}
        </>
      }
      actions={<Steering job={job} />}
    >
      <Trouble job={job} />
      <Tabs value={tab} variant="scrollable" scrollButtons={false} aria-label="Views of the task" sx={{ mt: -0.5 }}>
        {[["", { label: "Summary" }] as const, ...Object.entries(tabs)].map(([name, { label }]) => (
          <Tab
            key={name}
            value={name}
            label={label}
            component={NextLink}
            href={taskHref(job.job_id, { tab: name })}
            scroll={false}
          />
        ))}
      </Tabs>
      <Column role="tabpanel" aria-label={tabs[tab]?.label ?? "Summary"}>
        {View ? <View job={job} /> : <Summary job={job} samples={samples} />}
      </Column>
    </Page>
  );
}

function Trouble({ job }: { job: Job }) {
  if (job.error) {
    const failed = job.stages.findLast((stage) => stage.error?.code === job.error?.code);
    return (
      <ProblemAlert title={failed ? `The task failed in ${failed.stage}` : "The task failed"} problem={job.error}>
        {failed && <Link href={taskHref(job.job_id, { tab: "logs", stage: stageKey(failed) })}>Read its log</Link>}
      </ProblemAlert>
    );
  }
  const held = isActive(job) ? job.stages.find((stage) => stage.status === "waiting" && stage.error) : undefined;
  return held?.error && <ProblemAlert severity="warning" title={`${held.stage} is waiting`} problem={held.error} />;
}
