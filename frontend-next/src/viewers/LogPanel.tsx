import Button from "@mui/material/Button";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { ArrowDownToLine } from "lucide-react";
import { useState } from "react";
import { answer, api, stageKey, taskUrl, type Schemas, type Stage } from "@/api/client";
import { useAddress } from "@/shell/address";
import { bytes, counted } from "@/text/format";
import { DownloadButton } from "@/ui/buttons";
import { Panel } from "@/ui/layout";
import { Empty, Loaded } from "@/ui/states";
import { FindBox } from "./FindBox";
import { Line, LineWindow } from "./LineWindow";

const STEP = 200;
const FETCHED = 5 * STEP;
const COLOUR_CODES = /\p{Cc}\[[\d;?]*[A-Za-z]/gu;

/** Holds only the lines around those in view, so a log's size does not matter. */
export function LogPanel({ jobId, stage }: { jobId: string; stage: Stage }) {
  const path = { job_id: jobId, stage: stageKey(stage) };
  const address = useAddress();
  const [following, setFollowing] = useState(!address.line);
  const [first, setFirst] = useState(1);
  const read = (query: { first?: number; count: number }, signal: AbortSignal) =>
    answer(api.GET("/api/task/{job_id}/logs/{stage}/lines", { params: { path, query }, signal }));

  const isLive = stage.status === "running" || stage.status === "waiting";
  const extent = useQuery({
    queryKey: ["log", path, stage.status],
    queryFn: ({ signal }) => read({ count: 0 }, signal),
    // A pod's last lines can arrive after its result.
    refetchInterval: isLive ? 1000 : 10_000,
    placeholderData: keepPreviousData,
  });
  const { total = 0, size = 0 } = extent.data ?? {};
  const fetched = useQuery({
    queryKey: ["log", path, first, first + FETCHED > total ? size : "whole"],
    queryFn: ({ signal }) => read({ first, count: FETCHED }, signal),
    enabled: total > 0,
    placeholderData: keepPreviousData,
    staleTime: Infinity,
    gcTime: 5000,
  }).data;

  function select(line: number) {
    setFollowing(false);
    address.replace({ stage: path.stage, line });
  }

  const find = async (text: string, first: number) =>
    (await answer(api.GET("/api/task/{job_id}/logs/{stage}/find", { params: { path, query: { text, first } } }))).line;

  const row = (number: number) => (
    <Line key={number} number={number} isCurrent={number === address.line} onSelect={select}>
      <span>{fetched?.lines[number - fetched.first]?.replace(COLOUR_CODES, "")}</span>
    </Line>
  );

  const content = ({ total }: Schemas["LogLines"]) =>
    total ? (
      <LineWindow
        label="Log"
        count={total}
        row={row}
        focusLine={address.line}
        following={following}
        onFollowingChange={setFollowing}
        onRange={(firstShown) => setFirst(Math.max(0, Math.floor(firstShown / STEP) - 2) * STEP + 1)}
      />
    ) : (
      <Empty title={isLive ? "Nothing written yet" : "This stage wrote nothing"} />
    );

  return (
    <Panel
      title={path.stage}
      note={extent.data && `${counted(total, "line")}, ${bytes(size)}`}
      actions={
        <>
          <FindBox line={address.line} find={find} onFound={select} />
          <Button
            startIcon={<ArrowDownToLine />}
            variant={following && isLive ? "contained" : "outlined"}
            aria-pressed={isLive ? following : undefined}
            onClick={() => setFollowing(!(following && isLive))}
          >
            {isLive ? "Follow" : "End"}
          </Button>
          <DownloadButton url={taskUrl(jobId, `logs/${path.stage}/download`)} />
        </>
      }
    >
      <Loaded query={extent}>{content}</Loaded>
    </Panel>
  );
}
