import { useQuery } from "@tanstack/react-query";
import { findingQuery, jobQuery } from "@/api/queries";
import { FindingPage } from "@/findings/FindingPage";
import type { Tracked } from "@/findings/tables";
import { useAddress } from "@/shell/address";
import { Loaded } from "@/ui/states";
import NotFound from "./404";

/** `?id=&task=` shows what that task made of a crash. `?id=`, with or without `repository`, shows its latest report. */
export default function Finding() {
  const { id, task, repository } = useAddress().query;
  if (!id) return <NotFound />;
  return task ? <InTask key={id} id={id} task={task} /> : <Latest key={id} id={id} repository={repository} />;
}

function InTask({ id, task }: { id: string; task: string }) {
  const job = useQuery(jobQuery(task));
  const tracked = useQuery({ ...findingQuery(id, job.data?.repository ?? undefined), enabled: Boolean(job.data) });
  return <Loaded query={job}>{(job) => <FindingPage id={id} job={job} tracked={tracked.data ?? null} />}</Loaded>;
}

function Latest({ id, repository }: { id: string; repository?: string }) {
  const query = useQuery(findingQuery(id, repository));
  return <Loaded query={query}>{(tracked) => (tracked ? <WithReport tracked={tracked} /> : <NotFound />)}</Loaded>;
}

function WithReport({ tracked }: { tracked: Tracked }) {
  const job = useQuery(jobQuery(tracked.last_job_id));
  if (job.error?.status === 404) return <FindingPage id={tracked.id} job={undefined} tracked={tracked} />;
  return <Loaded query={job}>{(job) => <FindingPage id={tracked.id} job={job} tracked={tracked} />}</Loaded>;
}
