import { keepPreviousData, queryOptions } from "@tanstack/react-query";
import { answer, api, ApiError, artifactUrl, isActive, type Job } from "./client";
import type { operations } from "./schema";

type TaskFilter = NonNullable<operations["list_tasks"]["parameters"]["query"]>;
type FindingFilter = NonNullable<operations["list_findings"]["parameters"]["query"]>;

const REFRESH_MS = 3000;
export const MAX_FILE_BYTES = 8 << 20;

export const systemQuery = queryOptions({
  queryKey: ["system"],
  queryFn: () => answer(api.GET("/api/system")),
  refetchInterval: REFRESH_MS,
  retry: false,
});

export const configQuery = queryOptions({ queryKey: ["config"], queryFn: () => answer(api.GET("/api/config")) });

export const tasksQuery = (query: TaskFilter) =>
  queryOptions({
    queryKey: ["tasks", query],
    queryFn: ({ signal }) => answer(api.GET("/api/tasks", { params: { query }, signal })),
    placeholderData: keepPreviousData,
    refetchInterval: REFRESH_MS,
  });

export const findingsQuery = (query: FindingFilter) =>
  queryOptions({
    queryKey: ["findings", query],
    queryFn: ({ signal }) => answer(api.GET("/api/findings", { params: { query }, signal })),
    placeholderData: keepPreviousData,
    refetchInterval: REFRESH_MS,
  });

/** Null for a crash that is not followed across tasks, such as a false positive. */
export const findingQuery = (finding_id: string, repository?: string) =>
  queryOptions({
    queryKey: ["findings", finding_id, repository],
    queryFn: () =>
      orNull(
        answer(api.GET("/api/findings/{finding_id}", { params: { path: { finding_id }, query: { repository } } })),
      ),
  });

/** Events refresh it at once. The interval is for what has no event: a stage's message, or a resume from elsewhere. */
export const jobQuery = (job_id: string) =>
  queryOptions({
    queryKey: ["job", job_id],
    queryFn: () => answer(api.GET("/api/task/{job_id}", { params: { path: { job_id } } })),
    refetchInterval: ({ state }) => (state.data && isActive(state.data) ? REFRESH_MS : 5 * REFRESH_MS),
  });

/** What is read from a task's folder. It is read again whenever one of the task's stages ends. */
export const folderKey = (jobId: string, ...rest: unknown[]) => ["folder", jobId, ...rest];

const of = (job: Job) => ({ path: { job_id: job.job_id } });

export const harnessesQuery = (job: Job) =>
  queryOptions({
    queryKey: folderKey(job.job_id, "harnesses"),
    queryFn: () => answer(api.GET("/api/task/{job_id}/harnesses", { params: of(job) })),
  });

export const coverageQuery = (job: Job) =>
  queryOptions({
    queryKey: folderKey(job.job_id, "coverage"),
    queryFn: () => answer(api.GET("/api/task/{job_id}/coverage", { params: of(job) })),
  });

export const sourceQuery = (job: Job, file: string) =>
  queryOptions({
    queryKey: folderKey(job.job_id, "source", file),
    queryFn: () => answer(api.GET("/api/task/{job_id}/source", { params: { ...of(job), query: { file } } })),
  });

export const crashQuery = (job_id: string, crash_id: string) =>
  queryOptions({
    queryKey: folderKey(job_id, "crash", crash_id),
    queryFn: () => answer(api.GET("/api/task/{job_id}/crashes/{crash_id}", { params: { path: { job_id, crash_id } } })),
  });

export interface FileContent {
  bytes: Uint8Array;
  text: string;
  isCut: boolean;
}

/** The start of an artifact, or null if there is no such file. */
export const fileQuery = (jobId: string, path: string) =>
  queryOptions({
    queryKey: folderKey(jobId, "file", path),
    queryFn: ({ signal }) => orNull(readStart(artifactUrl(jobId, path), signal)),
    gcTime: 30_000,
  });

async function readStart(url: string, signal: AbortSignal): Promise<FileContent> {
  const response = await fetch(url, { signal }).catch(() => null);
  if (!response?.ok) throw new ApiError(response?.status ?? 0, await response?.json().catch(() => null));
  let room = MAX_FILE_BYTES;
  const bounded = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, output) {
      output.enqueue(chunk.subarray(0, room));
      room -= chunk.length;
      if (room < 0) output.terminate();
    },
  });
  const content = await new Response(response.body?.pipeThrough(bounded)).arrayBuffer().catch(() => {
    throw new ApiError(0);
  });
  return { bytes: new Uint8Array(content), text: new TextDecoder().decode(content), isCut: room < 0 };
}

const orNull = <T>(reply: Promise<T>) =>
  reply.catch((failure: unknown) => {
    if (failure instanceof ApiError && failure.status === 404) return null;
    throw failure;
  });
