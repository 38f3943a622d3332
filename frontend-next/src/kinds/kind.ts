import type { ComponentType, ReactNode } from "react";
import type { Job } from "@/api/client";
import type { SpecField } from "@/submit/common";
import type { Graph } from "@/task/StageGraph";
import type { TaskTabs } from "@/task/TaskPage";

/** All that the dashboard knows of one kind of task. */
export interface Kind {
  label: string;
  graph: Graph;
  /** A line for lists. The job has a result. */
  outcome: (job: Job) => ReactNode;
  /** Its part of the summary: the figures at the top, and what it found. */
  Figures?: ComponentType<{ job: Job }>;
  Result: ComponentType<{ job: Job }>;
  tabs?: TaskTabs;
}

export interface KindForm {
  question: string;
  /** It is about an earlier task or finding, whose page leads to the form. */
  followsOn?: boolean;
  main: SpecField[];
  more: SpecField[];
}
