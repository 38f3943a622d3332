import Button from "@mui/material/Button";
import Typography from "@mui/material/Typography";
import { useInfiniteQuery } from "@tanstack/react-query";
import NextLink from "next/link";
import { answer, api, downloadUrl, type Job, type Schemas } from "@/api/client";
import { folderKey } from "@/api/queries";
import { useAddress } from "@/shell/address";
import { duration } from "@/text/durations";
import { compact, dollars, NONE, sentence, whole } from "@/text/format";
import { Badge } from "@/ui/badges";
import { DownloadButton } from "@/ui/buttons";
import { Stat, Stats } from "@/ui/figures";
import { Column, Columns, Panel, Scroller } from "@/ui/layout";
import { EmptyPanel, Loaded, Warnings } from "@/ui/states";
import { Block, Small } from "@/ui/text";
import { TALL } from "@/viewers/LineWindow";
import { Proposals } from "./Proposals";

type Exchange = Schemas["Exchange"];

const tokensOf = ({ reply }: Exchange) => reply.usage.prompt_tokens + reply.usage.completion_tokens;

export function Transcript({ job }: { job: Job }) {
  const address = useAddress();
  const usage = job.model;
  const query = useInfiniteQuery({
    queryKey: folderKey(job.job_id, "transcript"),
    queryFn: ({ pageParam: cursor }) =>
      answer(
        api.GET("/api/task/{job_id}/transcript", {
          params: { path: { job_id: job.job_id }, query: { cursor, limit: 200 } },
        }),
      ),
    initialPageParam: "0",
    getNextPageParam: (page) => page.next_cursor,
  });

  function conversation(exchanges: Exchange[]) {
    const current = exchanges[Number(address.query.exchange) - 1] ?? exchanges[0];
    if (!current) {
      return <EmptyPanel title="The model has not been asked anything" />;
    }
    return (
      <Columns widths="300px 1fr">
        <Panel title="Requests" actions={<DownloadButton url={downloadUrl(job.job_id, "transcript.jsonl")} />}>
          <Scroller label="Requests, oldest first" height={TALL}>
            {exchanges.map((each, index) => (
              <NextLink
                key={index}
                className="item"
                href={address.to({ exchange: index + 1 })}
                scroll={false}
                aria-current={each === current || undefined}
              >
                <div className="clipped">
                  {sentence(each.skill)}
                  <Small>{each.question}</Small>
                </div>
                {each.setback ? (
                  <Badge tone="bad">Failed</Badge>
                ) : (
                  <span className="muted">{compact(tokensOf(each))}</span>
                )}
              </NextLink>
            ))}
            {query.hasNextPage && (
              <Button variant="text" fullWidth onClick={() => void query.fetchNextPage()}>
                Show more
              </Button>
            )}
          </Scroller>
        </Panel>
        <ExchangePanel exchange={current} />
      </Columns>
    );
  }

  return (
    <>
      <Warnings texts={usage?.stopped ? [usage.stopped] : []} />
      {usage && (
        <Stats>
          <Stat label="Requests" value={whole(usage.requests)} note={`to ${usage.name}`} />
          <Stat label="Tokens sent" value={whole(usage.prompt_tokens)} note={usage.estimated && "partly estimated"} />
          <Stat
            label="Tokens received"
            value={whole(usage.completion_tokens)}
            note={usage.estimated && "partly estimated"}
          />
          <Stat
            label="Cost"
            value={usage.cost === null ? NONE : dollars(usage.cost)}
            note={usage.cost === null && "no price is set"}
          />
        </Stats>
      )}
      <Proposals job={job} />
      <Loaded query={query}>{({ pages }) => conversation(pages.flatMap((page) => page.items))}</Loaded>
    </>
  );
}

const ROLES = { system: "Instructions", user: "Harrow", assistant: "Model", tool: "Tool's answer" };

function ExchangePanel({ exchange }: { exchange: Exchange }) {
  const { reply } = exchange;
  const note = [
    exchange.model,
    `${whole(tokensOf(exchange))} tokens`,
    exchange.replayed ? "replayed" : duration(exchange.seconds),
  ];
  return (
    <Panel title={sentence(exchange.skill)} note={note.join(" · ")} padded>
      {exchange.sent.map((message, index) => (
        <Turn key={index} title={ROLES[message.role]} {...message} />
      ))}
      {exchange.setback ? (
        <Warnings texts={[exchange.error || sentence(exchange.setback)]} />
      ) : (
        <Turn title={reply.truncated ? "Reply, cut short" : "Reply"} {...reply} />
      )}
    </Panel>
  );
}

function Turn({ title, text, calls }: { title: string; text: string; calls: Schemas["ToolCall"][] }) {
  const said = [text, ...calls.map((call) => `${call.name}(${call.arguments})`)].filter(Boolean).join("\n");
  return (
    <Column sx={{ gap: 0.5 }}>
      <Typography variant="h3">{title}</Typography>
      <Scroller label={title} height="300px">
        <Block>{said}</Block>
      </Scroller>
    </Column>
  );
}
