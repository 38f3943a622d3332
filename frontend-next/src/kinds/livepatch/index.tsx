import type { Job, Schemas, Spec } from "@/api/client";
import { useAddress } from "@/shell/address";
import { TIME } from "@/submit/common";
import { chain } from "@/task/StageGraph";
import { duration } from "@/text/durations";
import { counted, NONE } from "@/text/format";
import { DataTable, type TableColumn } from "@/ui/DataTable";
import { LINES, linesOf, NUMBER, type Attached } from "@/ui/fields";
import { Stat } from "@/ui/figures";
import { Panel } from "@/ui/layout";
import { Link, Small } from "@/ui/text";
import type { Kind, KindForm } from "../kind";
import { Outcome, PatchDetails, type Patch } from "./Patch";

type Fix = NonNullable<Spec["fixes"]>[number];

const MAX_PATCH_BYTES = 1 << 20;

const resultOf = (job: Job) => job.result as Schemas["LivepatchResult"] | null;

const countOf = (job: Job, ...outcomes: Patch["outcome"][]) =>
  resultOf(job)?.patches.filter((patch) => outcomes.includes(patch.outcome)).length;

function Figures({ job }: { job: Job }) {
  const result = resultOf(job);
  const built = countOf(job, "built");
  return (
    <>
      <Stat
        label="Verified"
        value={countOf(job, "verified") ?? NONE}
        note={result && `of ${counted(result.total, "fix", "fixes")}${built ? `; ${built} only built` : ""}`}
      />
      <Stat label="Not needed" value={countOf(job, "not_needed") ?? NONE} note="fixed already, or not in this kernel" />
      <Stat
        label="Without a module"
        value={countOf(job, "refused", "failed", "error") ?? NONE}
        note="refused or failed"
      />
      <Stat label="Kernel" value={result?.kernel.version ?? NONE} note={result?.kernel.release} />
    </>
  );
}

function Patches({ job }: { job: Job }) {
  const address = useAddress();
  const patches = resultOf(job)?.patches ?? [];
  const current = patches.find(({ name }) => name === address.query.patch) ?? patches[0];
  const columns: TableColumn<Patch>[] = [
    {
      title: "Fix",
      cell: (patch) => (
        <>
          <Link href={address.to({ patch: patch.name })}>{patch.id}</Link>
          <Small>{patch.title}</Small>
        </>
      ),
    },
    { title: "Outcome", cell: (patch) => <Outcome patch={patch} /> },
    { title: "Retries", numeric: true, extra: true, cell: (patch) => patch.retries },
    { title: "Time", numeric: true, extra: true, cell: (patch) => duration(patch.elapsed_seconds) },
  ];
  if (!current) return null;
  return (
    <>
      <Panel title="Fixes">
        <DataTable label="Fixes" rows={patches} columns={columns} isSelected={(patch) => patch === current} step={10} />
      </Panel>
      <PatchDetails jobId={job.job_id} patch={current} />
    </>
  );
}

export const livepatch: Kind = {
  label: "Live patch",
  graph: chain("fetch-kernel", "index-kernel", "fetch-fixes", "patch-build", "patch-verify", "patch-report"),
  outcome: (job) =>
    `${countOf(job, "verified") ?? 0} of ${counted(resultOf(job)?.total ?? 0, "fix", "fixes")} verified`,
  Figures,
  Result: Patches,
};

function readFix(line: string, attached: Attached): Fix {
  if (attached.has(line)) return { id: line, patch: attached.get(line) };
  if (/^CVE-\d{4}-\d{4,}$/i.test(line)) return { cve: line.toUpperCase() };
  if (/^[0-9a-f]{7,40}$/i.test(line)) return { commit: line.toLowerCase() };
  throw new Error(`“${line.slice(0, 80)}” is not a CVE id, a commit or a patch file that was added.`);
}

async function readPatch(file: File) {
  if (file.size > MAX_PATCH_BYTES) throw new Error(`${file.name} is larger than 1 MB.`);
  return file.text();
}

export const livepatchForm: KindForm = {
  question: "Can this kernel fix be applied without a reboot?",
  main: [
    {
      name: "fixes",
      label: "Fixes",
      placeholder: "CVE-2024-12345",
      help: "One a line: a CVE id, an upstream commit, or a patch file.",
      required: "Name a fix, or add a patch file.",
      minRows: 2,
      attach: { label: "Add patch files", take: readPatch },
      read: (text, attached) => linesOf(text).map((line) => readFix(line, attached)),
      show: (fixes: Fix[]) => fixes.map((fix) => fix.cve ?? fix.commit ?? fix.id).join("\n"),
    },
    {
      name: "kernel",
      label: "Kernel",
      placeholder: "6.1.0-47-amd64",
      help: "A Debian release as `uname -r` prints it, or a source tree on the server.",
      required: "Name the kernel.",
    },
    { ...TIME, placeholder: "unlimited" },
  ],
  more: [
    {
      name: "check",
      label: "Check",
      help: "A shell script, or C that starts with `#include`, run in the virtual machine before and after. It exits with 0 when the kernel behaves as a fixed one.",
      minRows: 3,
      read: (text) => ({ text, language: text.startsWith("#include") ? "c" : "sh" }),
      show: (check: { text: string }) => check.text,
    },
    { name: "guest_modules", label: "Modules that the check needs", help: "One a line.", ...LINES },
    {
      name: "builder",
      label: "Builder",
      choices: { "": "Automatic", own: "Harrow's own", kpatch: "kpatch-build" },
      show: (name: string) => (name === "auto" ? "" : name),
    },
    { name: "max_retries", label: "Rewrites by a model", placeholder: "5", ...NUMBER },
    { name: "kernel_build", label: "Build output", help: "With a source tree: the folder that has .config." },
    { name: "kernel_image", label: "Kernel image", help: "With a source tree, if it lies elsewhere." },
    { name: "kernel_modules", label: "Kernel modules", help: "With a source tree, if they lie elsewhere." },
    { name: "vmlinux", label: "vmlinux", help: "With debug information. Only kpatch-build needs it." },
    {
      name: "verify",
      label: "Only build, and do not verify",
      box: true,
      read: () => false,
      show: (verify: boolean) => (verify ? "" : "on"),
    },
  ],
};
