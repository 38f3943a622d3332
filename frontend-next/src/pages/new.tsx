import { useQuery } from "@tanstack/react-query";
import { configQuery, jobQuery } from "@/api/queries";
import { useAddress } from "@/shell/address";
import { TaskForm } from "@/submit/TaskForm";
import { Page } from "@/ui/layout";
import { Loaded } from "@/ui/states";

export default function NewTask() {
  const { like = "" } = useAddress().query;
  const config = useQuery(configQuery);
  const earlier = useQuery({ ...jobQuery(like), enabled: Boolean(like) });
  return (
    <Page title="New task" narrow>
      <Loaded query={config}>
        {(config) =>
          like ? (
            <Loaded query={earlier}>{(job) => <TaskForm config={config} like={job} />}</Loaded>
          ) : (
            <TaskForm config={config} />
          )
        }
      </Loaded>
    </Page>
  );
}
