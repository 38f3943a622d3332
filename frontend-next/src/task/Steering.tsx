import Alert from "@mui/material/Alert";
import Button from "@mui/material/Button";
import Snackbar from "@mui/material/Snackbar";
import { useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { MessageSquare, Play, RotateCw, Square } from "lucide-react";
import NextLink from "next/link";
import { answer, api, isActive, type Job } from "@/api/client";
import { systemQuery } from "@/api/queries";
import { FORMS } from "@/kinds";
import { href } from "@/shell/address";

export function Steering({ job }: { job: Job }) {
  const client = useQueryClient();
  const hasModel = Boolean(useQuery(systemQuery).data?.model.name);
  const params = { path: { job_id: job.job_id } };
  const steer = useMutation({
    mutationFn: (action: "stop" | "resume") => answer(api.POST(`/api/task/{job_id}/${action}`, { params })),
    onSettled: () => client.invalidateQueries({ queryKey: ["job"] }),
  });
  return (
    <>
      {isActive(job) && (
        <Button startIcon={<Square />} disabled={job.stopping} onClick={() => steer.mutate("stop")}>
          Stop
        </Button>
      )}
      {job.resumable && (
        <Button startIcon={<Play />} variant="contained" onClick={() => steer.mutate("resume")}>
          Resume
        </Button>
      )}
      {!isActive(job) && job.kind in FORMS && (
        <Button startIcon={<RotateCw />} component={NextLink} href={href("/new", { like: job.job_id })}>
          Run again
        </Button>
      )}
      {job.status === "success" && job.kind !== "batch" && hasModel && (
        <Button
          startIcon={<MessageSquare />}
          component={NextLink}
          href={href("/new", { kind: "ask", code_url: `task:${job.job_id}` })}
        >
          {job.kind === "ask" ? "Follow up" : "Ask the model"}
        </Button>
      )}
      <Snackbar open={steer.isError} onClose={steer.reset}>
        <Alert severity="error">{steer.error?.message}</Alert>
      </Snackbar>
    </>
  );
}
