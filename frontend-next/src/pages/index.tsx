import { useQuery } from "@tanstack/react-query";
import type { Schemas } from "@/api/client";
import { findingsQuery, systemQuery, tasksQuery } from "@/api/queries";
import { TrackedFindings } from "@/findings/tables";
import { TaskTable } from "@/lists/TaskTable";
import { Welcome } from "@/lists/Welcome";
import { bytes, compact, counted, whole } from "@/text/format";
import { Stat, Stats } from "@/ui/figures";
import { Page, Panel } from "@/ui/layout";
import { Empty, Loaded, ProblemAlert } from "@/ui/states";
import { Link } from "@/ui/text";

const SHOWN = 6;

export default function Overview() {
  return (
    <Page title="Overview">
      <Loaded query={useQuery(systemQuery)}>
        {(system) => (
          <>
            {system.executor.problem && (
              <ProblemAlert title="This server cannot run tasks" problem={system.executor.problem} />
            )}
            <Figures system={system} />
            {Object.values(system.tasks).some(Boolean) ? <Activity system={system} /> : <Welcome />}
          </>
        )}
      </Loaded>
    </Page>
  );
}

const openFindings = ({ findings }: Schemas["System"]) => (findings.open ?? 0) + (findings.regressed ?? 0);

function Figures({ system }: { system: Schemas["System"] }) {
  const { tasks, capacity, model } = system;
  const slots = capacity.max_running_tasks;
  return (
    <Stats>
      <Stat
        label="Running"
        value={whole(tasks.running ?? 0)}
        note={slots ? `the queue runs ${whole(slots)} at once` : "the queue is paused"}
      />
      <Stat
        label="Queued"
        value={whole(tasks.queued ?? 0)}
        note={`of at most ${counted(capacity.max_queued_tasks, "task")}`}
      />
      <Stat label="Open findings" value={whole(openFindings(system))} note="crashes not fixed or dismissed" />
      <Stat label="Executions per second" value={compact(system.executions_per_second)} note="now, over all tasks" />
      <Stat
        label="Free space"
        value={bytes(capacity.volume_free_bytes)}
        note={`of ${bytes(capacity.volume_bytes)} for output`}
      />
      <Stat
        label="Model tokens"
        value={compact(system.tokens_used)}
        note={model.name || system.tokens_used ? "used by stored tasks" : "no model is set"}
      />
    </Stats>
  );
}

function Activity({ system }: { system: Schemas["System"] }) {
  const running = useQuery(tasksQuery({ status: "running", limit: SHOWN })).data?.items ?? [];
  const queued = useQuery(tasksQuery({ status: "queued", limit: SHOWN })).data?.items ?? [];
  const recent = useQuery(tasksQuery({ limit: SHOWN }));
  const findings = useQuery(findingsQuery({ status: "unresolved", limit: SHOWN }));
  // The two lists are read at different moments, so a task that has just started may be in both.
  const active = [...running, ...queued.filter(({ job_id }) => !running.some((job) => job.job_id === job_id))];
  const activeCount = (system.tasks.running ?? 0) + (system.tasks.queued ?? 0);
  const part = (shown: number, all: number) => all > shown && `the newest ${shown} of ${whole(all)}`;
  return (
    <>
      {active.length > 0 && (
        <Panel title="Running and queued" note={part(active.length, activeCount)}>
          <TaskTable label="Running and queued tasks" jobs={active} />
        </Panel>
      )}
      <Panel
        title="Open findings"
        note={part(SHOWN, openFindings(system))}
        actions={<Link href="/findings">All findings</Link>}
      >
        <Loaded query={findings}>
          {({ items }) => (items.length ? <TrackedFindings findings={items} /> : <Empty title="No open findings" />)}
        </Loaded>
      </Panel>
      <Panel title="Latest tasks" actions={<Link href="/tasks">All tasks</Link>}>
        <Loaded query={recent}>{({ items }) => <TaskTable label="Latest tasks" jobs={items} />}</Loaded>
      </Panel>
    </>
  );
}
