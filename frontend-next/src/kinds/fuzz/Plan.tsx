import { useQuery } from "@tanstack/react-query";
import { downloadUrl, type Job } from "@/api/client";
import { fileQuery } from "@/api/queries";
import { DownloadButton } from "@/ui/buttons";
import { Panel } from "@/ui/layout";
import { Empty, Loaded } from "@/ui/states";
import { Markdown } from "@/viewers/Markdown";

const PATH = "fuzz/PLAN.md";

export function Plan({ job }: { job: Job }) {
  const query = useQuery(fileQuery(job.job_id, PATH));
  return (
    <Panel title="Plan" actions={query.data && <DownloadButton url={downloadUrl(job.job_id, PATH)} />} padded>
      <Loaded query={query}>
        {(file) => (file ? <Markdown text={file.text} /> : <Empty title="No plan has been made" />)}
      </Loaded>
    </Panel>
  );
}
