import type { Job } from "@/api/client";
import { TaskTable } from "@/lists/TaskTable";
import { counted } from "@/text/format";
import { JobBadge } from "@/ui/badges";
import { Page, Panel } from "@/ui/layout";
import { Steering } from "./Steering";

export const BatchPage = ({ job }: { job: Job }) => (
  <Page
    title={`Batch of ${counted(job.children.length, "task")}`}
    badges={<JobBadge job={job} />}
    subtitle={<code>{job.job_id}</code>}
    actions={<Steering job={job} />}
  >
    <Panel>
      <TaskTable label="Tasks of the batch" jobs={job.children} />
    </Panel>
  </Page>
);
