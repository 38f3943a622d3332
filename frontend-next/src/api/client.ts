import createClient from "openapi-fetch";
import type { Readable } from "openapi-typescript-helpers";
import type { components, paths } from "./schema";

export type Schemas = Readable<components["schemas"]>; // as the client gives them
export type Job = Schemas["JobView"];
export type Stage = Schemas["StageView"];
export type Spec = Schemas["TaskSpec-Input"];
export type Problem = Schemas["Problem"];
export type Ratio = Schemas["Ratio"];

export const api = createClient<paths>();

const UNREACHABLE: Problem = {
  code: "unreachable",
  message: "The server does not answer.",
  remedy: "Check that `harrow serve` is running.",
};

export class ApiError extends Error {
  readonly problem: Problem;
  readonly faults: Schemas["Fault"][];

  /** `body` may be a proxy's own page, and `status` is 0 when nothing answered. */
  constructor(
    readonly status: number,
    body?: unknown,
  ) {
    const reply = typeof body === "object" && body && "error" in body ? (body as Schemas["ErrorReply"]) : null;
    const problem =
      reply?.error ?? (status ? { ...UNREACHABLE, message: `The server answered ${status}.` } : UNREACHABLE);
    super(problem.message);
    this.problem = problem;
    this.faults = reply?.faults ?? [];
  }

  get mayPass() {
    return this.status === 0 || this.status >= 500;
  }
}

declare module "@tanstack/react-query" {
  interface Register {
    defaultError: ApiError;
  }
}

/** The reply's body, or an ApiError. */
export async function answer<T>(request: Promise<{ data?: T; error?: unknown; response: Response }>): Promise<T> {
  const { data, error, response } = await request.catch(() => {
    throw new ApiError(0);
  });
  if (!response.ok) throw new ApiError(response.status, error);
  return data as T;
}

export async function upload(file: File): Promise<string> {
  const sent = api.POST("/api/uploads", {
    params: { query: { filename: file.name } },
    headers: { "Content-Type": "application/octet-stream" },
    body: "",
    bodySerializer: () => file,
  });
  return (await answer(sent)).code_url;
}

export const taskUrl = (jobId: string, path: string) =>
  `/api/task/${[jobId, ...path.split("/")].map(encodeURIComponent).join("/")}`;

export const artifactUrl = (jobId: string, path: string) => taskUrl(jobId, `artifacts/${path}`);

export const downloadUrl = (jobId: string, path: string) => `${artifactUrl(jobId, path)}?download=true`;

export const isActive = (job: Job) => job.status === "queued" || job.status === "running";

export const stageKey = (stage: Stage) => `${stage.stage}-${stage.attempt}-${stage.shard}`;
