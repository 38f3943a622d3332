import type { Schemas } from "@/api/client";
import { useAddress } from "@/shell/address";
import { place, whole } from "@/text/format";
import { DataTable, type TableColumn } from "@/ui/DataTable";
import { Panel } from "@/ui/layout";
import { Empty } from "@/ui/states";
import { Link, Prose, Small } from "@/ui/text";

type Branch = Schemas["BlockedBranch"];

export const never = (branch: Branch) => `never ${String(branch.missing)}`;

function Where({ file, line }: { file: string; line: number }) {
  return (
    <Link href={useAddress().to({ file, line })} mono toTop>
      {place(file, line)}
    </Link>
  );
}

const BLOCKED: TableColumn<Branch>[] = [
  {
    title: "Condition",
    cell: (branch) => (
      <>
        <code>{branch.condition}</code>
        <Small>
          {never(branch)}, in {branch.function}
          {branch.macro && `, through ${branch.macro}`}
          {branch.is_defensive && "; it looks like a defensive check"}
        </Small>
      </>
    ),
  },
  { title: "Where", cell: (branch) => <Where {...branch} /> },
  { title: "Branches behind", numeric: true, extra: true, cell: (branch) => `≈ ${whole(branch.behind)}` },
];

const UNREACHED: TableColumn<Schemas["UnreachedFunction"]>[] = [
  {
    title: "Function",
    cell: ({ name, reason }) => (
      <>
        <code>{name}</code>
        <Small>
          <Prose text={reason} />
        </Small>
      </>
    ),
  },
  { title: "Where", cell: (each) => <Where {...each} /> },
  { title: "Branches behind", numeric: true, extra: true, cell: (each) => `≈ ${whole(each.behind)}` },
];

/** Of one file, or of the whole library. */
export function Frontier({ frontier, file }: { frontier: Schemas["Frontier"]; file?: string }) {
  const blocked = frontier.blocked.filter((each) => !file || each.file === file);
  const unreached = frontier.unreached.filter((each) => !file || each.file === file);
  const isCut = frontier.blocked_total > frontier.blocked.length;
  const which = isCut
    ? `. Of ${whole(frontier.blocked_total)}, the ${whole(frontier.blocked.length)} that guard most are kept`
    : "";
  return (
    <>
      <Panel
        title={file ? "Blocked branches in this file" : "Blocked branches"}
        note={`Reached, and only ever taken one way${which}`}
      >
        {blocked.length ? (
          <DataTable label="Blocked branches" rows={blocked} columns={BLOCKED} step={12} />
        ) : (
          <Empty title="None" />
        )}
      </Panel>
      {unreached.length > 0 && (
        <Panel title="Public functions never entered">
          <DataTable label="Functions never entered" rows={unreached} columns={UNREACHED} step={8} />
        </Panel>
      )}
    </>
  );
}
