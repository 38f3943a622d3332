import Button from "@mui/material/Button";
import Typography from "@mui/material/Typography";
import { useQuery } from "@tanstack/react-query";
import NextLink from "next/link";
import { taskUrl, type Job, type Schemas } from "@/api/client";
import { crashQuery, fileQuery } from "@/api/queries";
import { href, taskHref } from "@/shell/address";
import { moment, place, sentence, shortId } from "@/text/format";
import { CopyButton, DownloadButton } from "@/ui/buttons";
import { Facts } from "@/ui/figures";
import { Columns, Page, Panel, Row } from "@/ui/layout";
import { EmptyPanel, Loaded } from "@/ui/states";
import { Block, Link, Prose } from "@/ui/text";
import { Report } from "./Report";
import { StatusActions } from "./StatusActions";
import { StatusBadge, titleOf, VerdictBadge, type Tracked } from "./tables";

interface Props {
  id: string;
  /** Missing when the task that has its report was pruned. */
  job: Job | undefined;
  tracked: Tracked | null;
}

export function FindingPage({ id, job, tracked }: Props) {
  const jobId = job?.job_id ?? "";
  const query = useQuery({ ...crashQuery(jobId, id), enabled: Boolean(job) });
  const report = query.data;
  const hasMarkdown = report?.files.includes("crash_info.md") ?? false;
  const markdown = useQuery({ ...fileQuery(jobId, `crashes/${id}/crash_info.md`), enabled: hasMarkdown }).data;
  const listed = (job?.result as Partial<Schemas["FuzzResult"]> | null | undefined)?.findings?.find(
    (each) => each.id === id,
  );
  const finding = listed ?? report?.finding ?? tracked;
  const repository = job?.repository ?? tracked?.repository;
  const replay = report?.reproduction;
  const seen = (time: string, task: string) => (
    <Row sx={{ rowGap: 0 }}>
      <span>{moment(time)}</span>
      <Link href={taskHref(task)} mono>
        {shortId(task)}
      </Link>
    </Row>
  );
  return (
    <Page
      title={finding ? titleOf(finding) : (report?.trace.crash_type ?? "Finding")}
      badges={
        <>
          {finding && <VerdictBadge verdict={finding.verdict} />}
          {tracked && <StatusBadge status={tracked.status} />}
        </>
      }
      subtitle={
        <>
          <Link href={href("/findings", { repository, status: "any" })}>{repository}</Link>
          <code>{id}</code>
          {job && <Link href={taskHref(jobId)}>Task {shortId(jobId)}</Link>}
        </>
      }
      actions={
        <>
          {markdown && <CopyButton text={markdown.text}>Copy as Markdown</CopyButton>}
          {Boolean(report?.files.length) && (
            <DownloadButton url={taskUrl(jobId, `crashes/${id}/bundle`)}>Download bundle</DownloadButton>
          )}
          {tracked && job && (
            <Button component={NextLink} href={href("/new", { kind: "repro", finding: id })}>
              Check a fix
            </Button>
          )}
          {tracked && <StatusActions finding={tracked} />}
        </>
      }
    >
      <Columns widths="1.4fr 1fr">
        <Panel title="Verdict" padded>
          {report && (
            <Typography sx={{ overflowWrap: "anywhere" }}>
              <Prose text={report.reason || "This crash has not been judged."} />
            </Typography>
          )}
          {report?.trace.message && (
            <Block>{[report.trace.message, report.trace.region].filter(Boolean).join("\n")}</Block>
          )}
          <Facts
            facts={{
              [sentence(tracked?.status ?? "status")]: tracked?.reason,
              "Same bug as": report?.duplicate_of && (
                <Link href={href("/finding", { id: report.duplicate_of, task: jobId })} mono>
                  {report.duplicate_of}
                </Link>
              ),
              Reproduced: replay?.replays ? `${replay.reproduced} of ${replay.replays} runs, in a clean build` : null,
              "Not replayed": replay?.problem,
            }}
          />
        </Panel>
        <Panel title="Details" padded>
          <Facts
            facts={{
              Type: finding?.crash_type,
              Where: finding?.file && <code>{place(finding.file, finding.line)}</code>,
              Severity: finding?.severity && sentence(finding.severity) + (finding.cwe ? `, CWE-${finding.cwe}` : ""),
              Harness: report && <code>{report.harness}</code>,
              Commit: job?.commit && <code>{job.commit.slice(0, 12)}</code>,
              "First seen": tracked && seen(tracked.first_seen, tracked.first_job_id),
              "Last seen": tracked && seen(tracked.last_seen, tracked.last_job_id),
            }}
          />
        </Panel>
      </Columns>
      {job ? (
        <Loaded query={query}>{(report) => <Report job={job} id={id} report={report} />}</Loaded>
      ) : (
        <EmptyPanel title="Its report is gone">The task that had it was pruned.</EmptyPanel>
      )}
    </Page>
  );
}
