import { useQuery } from "@tanstack/react-query";
import type { Job, Schemas } from "@/api/client";
import { harnessesQuery } from "@/api/queries";
import { taskHref, useAddress } from "@/shell/address";
import { counted, sentence } from "@/text/format";
import { Badge } from "@/ui/badges";
import { DataTable, type TableColumn } from "@/ui/DataTable";
import { Panel } from "@/ui/layout";
import { EmptyPanel, Loaded } from "@/ui/states";
import { Link, Prose, Small } from "@/ui/text";
import { FilePanel } from "@/viewers/FilePanel";

type Harness = Schemas["Harness"];

const TONES = { ready: "good", written: "muted", dropped: "doubtful" } as const;
const NAMED_TARGETS = 3;

function Targets({ targets }: Harness) {
  const rest = targets.length - NAMED_TARGETS;
  return (
    <>
      <code>{targets.slice(0, NAMED_TARGETS).join(", ")}</code>
      {rest > 0 && <span className="muted"> and {counted(rest, "more", "more")}</span>}
    </>
  );
}

export function Harnesses({ job }: { job: Job }) {
  const address = useAddress();
  const columns: TableColumn<Harness>[] = [
    {
      title: "Harness",
      cell: ({ name, reason }) => (
        <>
          <Link href={address.to({ harness: name, line: null })}>{name}</Link>
          <Small>
            <Prose text={reason} />
          </Small>
        </>
      ),
    },
    { title: "Status", tight: true, cell: ({ status }) => <Badge tone={TONES[status]}>{sentence(status)}</Badge> },
    { title: "Shape", tight: true, extra: true, cell: ({ shape }) => sentence(shape) },
    { title: "Targets", extra: true, cell: (harness) => <Targets {...harness} /> },
    {
      title: "Inputs",
      tight: true,
      extra: true,
      cell: ({ name, status }) =>
        status === "ready" && (
          <Link href={taskHref(job.job_id, { tab: "files", folder: `fuzz/corpus/${name}` })}>Corpus</Link>
        ),
    },
  ];

  function content({ harnesses }: Schemas["HarnessIndex"]) {
    const current =
      harnesses.find(({ name }) => name === address.query.harness) ??
      harnesses.find(({ status }) => status === "ready") ??
      harnesses[0];
    if (!current) {
      return <EmptyPanel title="No harness has been written" />;
    }
    return (
      <>
        <Panel>
          <DataTable label="Harnesses" rows={harnesses} columns={columns} isSelected={(each) => each === current} />
        </Panel>
        <FilePanel
          jobId={job.job_id}
          path={current.source}
          line={address.line}
          onSelect={(line) => address.replace({ harness: current.name, line })}
        />
      </>
    );
  }
  return <Loaded query={useQuery(harnessesQuery(job))}>{content}</Loaded>;
}
