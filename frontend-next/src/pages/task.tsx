import { useQuery } from "@tanstack/react-query";
import { jobQuery } from "@/api/queries";
import { useAddress } from "@/shell/address";
import { BatchPage } from "@/task/BatchPage";
import { TaskPage } from "@/task/TaskPage";
import { Loaded } from "@/ui/states";
import NotFound from "./404";

export default function Task() {
  const { id = "" } = useAddress().query;
  const query = useQuery({ ...jobQuery(id), enabled: Boolean(id) });
  if (!id) return <NotFound />;
  return (
    <Loaded query={query}>
      {(job) => (job.kind === "batch" ? <BatchPage job={job} /> : <TaskPage key={job.job_id} job={job} />)}
    </Loaded>
  );
}
