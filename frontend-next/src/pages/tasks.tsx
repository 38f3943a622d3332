import { useQuery } from "@tanstack/react-query";
import { tasksQuery } from "@/api/queries";
import { KINDS } from "@/kinds";
import { Filters, Pager, useCursors } from "@/lists/Filters";
import { TaskTable } from "@/lists/TaskTable";
import { Welcome } from "@/lists/Welcome";
import { oneOf, useAddress } from "@/shell/address";
import { Page, Panel } from "@/ui/layout";
import { Empty, Loaded } from "@/ui/states";
import { Link } from "@/ui/text";

const STATUSES = { running: "Running", queued: "Queued", success: "Finished", error: "Failed", stopped: "Stopped" };
const SELECTS = {
  status: { "": "Any status", ...STATUSES },
  kind: { "": "Any kind", ...Object.fromEntries(Object.entries(KINDS).map(([name, { label }]) => [name, label])) },
};

export default function Tasks() {
  const { search, repository, status, kind } = useAddress().query;
  const filter = {
    search: search?.trim() || undefined,
    repository,
    status: oneOf(STATUSES, status),
    kind: oneOf(KINDS, kind),
    cursor: useCursors().at(-1),
  };
  const page = useQuery(tasksQuery({ ...filter, limit: 25 }));
  const isFirstUse = page.data?.items.length === 0 && !page.isPlaceholderData && !Object.values(filter).some(Boolean);
  return (
    <Page title="Tasks">
      <Filters searchLabel="Search by repository or id" selects={SELECTS} />
      {isFirstUse ? (
        <Welcome />
      ) : (
        <Panel>
          <Loaded query={page}>
            {({ items }) =>
              items.length ? (
                <TaskTable label="Tasks" jobs={items} />
              ) : (
                <Empty title="No task matches">
                  <Link href="/tasks">Clear the filters</Link>
                </Empty>
              )
            }
          </Loaded>
        </Panel>
      )}
      <Pager next={page.isPlaceholderData ? null : page.data?.next_cursor} />
    </Page>
  );
}
