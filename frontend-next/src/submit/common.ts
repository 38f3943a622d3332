import { upload, type Spec } from "@/api/client";
import { DURATION, linesOf, NUMBER, type Field } from "@/ui/fields";

export type SpecField = Field<keyof Spec>;

/** Gives a list, and the form makes one job of each. */
export const SOURCES: SpecField = {
  name: "code_url",
  label: "Repositories",
  placeholder: "https://github.com/owner/library",
  help: "A git URL, or an uploaded source archive. Put several on lines of their own to run them as a batch.",
  required: "Give a git URL, or upload an archive.",
  minRows: 2,
  attach: { label: "Upload an archive", take: upload },
  read: (text, attached) => linesOf(text).map((line) => attached.get(line) ?? line),
};

export const REF: SpecField = { name: "ref", label: "Branch, tag or commit", placeholder: "The default branch" };

export const BUDGETS = [
  {
    name: "total_time_budget",
    label: "Time limit",
    help: "Wall clock, like 10m or 1h30m. Time in the queue is free.",
    ...DURATION,
  },
  {
    name: "fuzz_cpu_budget",
    label: "CPU limit",
    help: "CPU time spent executing inputs, over all workers.",
    ...DURATION,
  },
  {
    name: "run_time_budget",
    label: "Longest round",
    help: "When unlimited, rounds scale with the budget.",
    ...DURATION,
  },
] as const;
export const [TIME, FUZZ_CPU, ROUND_TIME] = BUDGETS;

export const REPOSITORY: SpecField = {
  name: "repository",
  label: "Repository name",
  placeholder: "From the source",
  help: "Tasks with the same name share findings and corpus.",
};

export const BUILD: SpecField[] = [
  { name: "build_command", label: "Build command", help: "Only where Harrow cannot work out the build.", minRows: 2 },
  { name: "dependency_prefix", label: "Dependency prefix", help: "A folder on the server with include/ and lib/." },
  { name: "image", label: "Image", help: "On Kubernetes: an allowed image that has the dependencies." },
];

export const PROMPTS = { concise: "Concise", "few-shot": "Few-shot", "step-by-step": "Step by step" };

export const MODEL: SpecField[] = [
  { name: "model", label: "Model", placeholder: "As in Settings", help: "`none` runs this task without one." },
  { name: "token_limit", label: "Token limit", placeholder: "As in Settings", ...NUMBER },
  { name: "temperature", label: "Temperature", placeholder: "As in Settings", ...NUMBER },
  { name: "prompt", label: "Prompt", choices: { "": "As in Settings", ...PROMPTS } },
];
