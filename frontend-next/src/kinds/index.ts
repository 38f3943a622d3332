import type { Job, Spec } from "@/api/client";
import { ask, askForm } from "./ask";
import { audit, auditForm } from "./audit";
import { fuzz, fuzzForm } from "./fuzz";
import { harness, harnessForm } from "./harness";
import type { Kind } from "./kind";
import { livepatch, livepatchForm } from "./livepatch";
import { repro, reproForm } from "./repro";

type KindName = NonNullable<Spec["kind"]>;

export const KINDS = { fuzz, harness, audit, livepatch, repro, ask } satisfies Record<KindName, Kind>;

export const FORMS = {
  fuzz: fuzzForm,
  harness: harnessForm,
  audit: auditForm,
  livepatch: livepatchForm,
  repro: reproForm,
  ask: askForm,
};
export type FormKind = keyof typeof FORMS;

export const kindOf = (job: Job): Kind => KINDS[job.kind as KindName];
