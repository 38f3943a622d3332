import { useQuery } from "@tanstack/react-query";
import { findingsQuery } from "@/api/queries";
import { TrackedFindings } from "@/findings/tables";
import { Filters, Pager, useCursors } from "@/lists/Filters";
import { oneOf, useAddress } from "@/shell/address";
import { Page, Panel } from "@/ui/layout";
import { Empty, Loaded } from "@/ui/states";
import { Link } from "@/ui/text";

const STATUSES = { regressed: "Regressed", fixed: "Fixed", dismissed: "Dismissed" };
const VERDICTS = { real_bug: "Real bug", unknown: "Unconfirmed" };
const SELECTS = { status: { "": "Open", ...STATUSES, any: "Any status" }, verdict: { "": "Any verdict", ...VERDICTS } };

export default function Findings() {
  const { query } = useAddress();
  const page = useQuery(
    findingsQuery({
      search: query.search?.trim() || undefined,
      repository: query.repository,
      status: query.status === "any" ? undefined : (oneOf(STATUSES, query.status) ?? "unresolved"),
      verdict: oneOf(VERDICTS, query.verdict),
      cursor: useCursors().at(-1),
      limit: 25,
    }),
  );
  const nothing = Object.keys(query).length ? (
    <Empty title="No finding matches">
      <Link href="/findings">Clear the filters</Link>
    </Empty>
  ) : (
    <Empty title="No open findings">A crash is listed here unless it proves to be the harness&apos;s own fault.</Empty>
  );
  return (
    <Page title="Findings" subtitle="Crashes across all tasks, each listed once for its repository.">
      <Filters searchLabel="Search by function, file or repository" selects={SELECTS} />
      <Panel>
        <Loaded query={page}>{({ items }) => (items.length ? <TrackedFindings findings={items} /> : nothing)}</Loaded>
      </Panel>
      <Pager next={page.isPlaceholderData ? null : page.data?.next_cursor} />
    </Page>
  );
}
