import { useQueryClient } from "@tanstack/react-query";
import { useEffect, useRef, useState, useSyncExternalStore } from "react";
import { isActive, taskUrl, type Job, type Schemas } from "./client";
import { folderKey } from "./queries";

export type Sample = Schemas["Sample"];

const RECONNECT_MS = 1500;
const GATHER_MS = 200;

/**
 * Follows a task's events. They only say when to ask for the job view again, so a page cannot drift from the server.
 * Samples alone are kept: each arrives once, since a new stream starts after the last event seen.
 */
export function useEvents(job: Job): Sample[] {
  const client = useQueryClient();
  const [samples, setSamples] = useState<Sample[]>([]);
  const seen = useRef(0);
  // A browser allows six connections to a server, so tabs that are out of sight must not hold them.
  const isVisible = useSyncExternalStore(onVisibilityChange, () => document.visibilityState === "visible");
  const jobId = job.job_id;
  const endedAt = isActive(job) ? null : job.finished_at;

  useEffect(() => {
    if (!isVisible) return;
    let stream: EventSource;
    let pending: Schemas["Event"][] = [];
    let gathering: number | undefined;
    let reconnecting: number | undefined;

    function apply() {
      const events = pending;
      [pending, gathering] = [[], undefined];
      const added = events.filter((event) => event.type === "sample").map((event) => event.data as Sample);
      if (added.length) setSamples((before) => [...before, ...added]);
      const hasMoved = events.length > added.length;
      void client.invalidateQueries({ queryKey: ["job"] }, { cancelRefetch: hasMoved });
      if (hasMoved) void client.invalidateQueries({ queryKey: folderKey(jobId) });
    }

    function receive(message: MessageEvent<string>) {
      const event = JSON.parse(message.data) as Schemas["Event"];
      seen.current = event.id;
      pending.push(event);
      gathering ??= window.setTimeout(apply, GATHER_MS);
    }

    function connect() {
      stream = new EventSource(`${taskUrl(jobId, "events")}?after=${seen.current}`);
      for (const type of ["status", "stage", "sample", "finding"]) stream.addEventListener(type, receive);
      // A task that we still believe active may have been resumed straight after it ended.
      stream.addEventListener("end", () => (endedAt ? stream.close() : reconnect()));
      // The browser would give up for good on a refusal, such as a proxy's 502 during a restart.
      stream.onerror = reconnect;
    }

    function reconnect() {
      stream.close();
      reconnecting = window.setTimeout(connect, RECONNECT_MS);
    }

    connect();
    return () => {
      stream.close();
      clearTimeout(reconnecting);
    };
  }, [client, jobId, isVisible, endedAt]);

  return samples;
}

function onVisibilityChange(notify: () => void) {
  document.addEventListener("visibilitychange", notify);
  return () => document.removeEventListener("visibilitychange", notify);
}
