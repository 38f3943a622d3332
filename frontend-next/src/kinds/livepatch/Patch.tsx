import Alert from "@mui/material/Alert";
import { downloadUrl, type Schemas } from "@/api/client";
import { fileHref } from "@/shell/address";
import { Badge } from "@/ui/badges";
import { DownloadButton } from "@/ui/buttons";
import { DataTable, type TableColumn } from "@/ui/DataTable";
import { Facts } from "@/ui/figures";
import { Columns, Panel, Row } from "@/ui/layout";
import { ProblemAlert, Warnings } from "@/ui/states";
import { Link, Prose, Small } from "@/ui/text";
import { FilePanel } from "@/viewers/FilePanel";

export type Patch = Schemas["PatchResult"];
type Step = Schemas["VerificationStep"];

const OUTCOMES = {
  verified: <Badge tone="good">Verified</Badge>,
  built: <Badge tone="doubtful">Built, not verified</Badge>,
  not_needed: <Badge>Not needed</Badge>,
  refused: <Badge tone="doubtful">Refused</Badge>,
  failed: <Badge tone="bad">Failed verification</Badge>,
  error: <Badge tone="bad">Error</Badge>,
};

export const Outcome = ({ patch }: { patch: Patch }) => (
  <Row sx={{ gap: 0.5 }}>
    {OUTCOMES[patch.outcome]}
    {patch.needs_review && <Badge tone="doubtful">Needs review</Badge>}
  </Row>
);

const STEP_NAMES: Record<Step["name"], string> = {
  boot: "The kernel boots",
  load: "The module loads",
  transition: "The transition completes",
  patched: "The functions are patched",
  check: "Your check passes",
  revert: "The patch reverts",
  unload: "The module unloads",
  no_oops: "There is no oops",
};

const STEPS: TableColumn<Step>[] = [
  {
    title: "Result",
    tight: true,
    cell: (step) => (step.passed ? <Badge tone="good">Passed</Badge> : <Badge tone="bad">Failed</Badge>),
  },
  {
    title: "Step",
    cell: (step) => (
      <>
        {STEP_NAMES[step.name]}
        <Small>{step.detail}</Small>
      </>
    ),
  },
];

const said = (passed: boolean | null) => (passed === null ? "not run" : passed ? "passed" : "failed");

export function PatchDetails({ jobId, patch }: { jobId: string; patch: Patch }) {
  const { build, verification, attempts } = patch;
  const check = verification?.check;
  const fileLink = (path: string | null, text: string) =>
    path && (
      <Link href={fileHref(jobId, path)} toTop>
        {text}
      </Link>
    );
  const attemptColumns: TableColumn<Patch["attempts"][number]>[] = [
    {
      title: "Patch",
      tight: true,
      cell: (each) => fileLink(each.patch, attempts.indexOf(each) ? `Rewrite ${attempts.indexOf(each)}` : "Original"),
    },
    {
      title: "What happened",
      cell: (each) => (
        <>
          <Prose text={each.problem?.message ?? "It built."} />
          <Small>{each.explanation}</Small>
        </>
      ),
    },
    { title: "Log", tight: true, cell: (each) => fileLink(each.log, "Build log") },
  ];
  const original = patch.original_patch && (
    <FilePanel jobId={jobId} path={patch.original_patch} title="The original patch" maxHeight="400px" />
  );
  return (
    <>
      {patch.problem && (
        <ProblemAlert
          title={patch.id}
          severity={patch.outcome === "not_needed" ? "info" : "error"}
          problem={patch.problem}
        />
      )}
      <Warnings texts={[...patch.notes, ...(build?.notes ?? []), ...(verification?.notes ?? [])]} />
      {build && (
        <Columns>
          <Panel
            title={`Module for ${patch.id}`}
            actions={
              patch.module && <DownloadButton url={downloadUrl(jobId, patch.module)}>Download module</DownloadButton>
            }
            padded
          >
            <Facts
              facts={{
                Name: <code>{build.name}</code>,
                Patches: build.functions.map((each, index) => (
                  <div key={index}>
                    <code>{each.name}</code> <span className="muted">in {each.object}</span>
                  </div>
                )),
                Adds: build.new_functions.length && <code>{build.new_functions.join(", ")}</code>,
                Builder: build.builder === "own" ? "Harrow's own" : "kpatch-build",
                Removal: !build.removable && "It can be disabled, but not unloaded",
                "Your check":
                  check &&
                  `${said(check.before)} before, ${said(check.after)} with the patch, ${said(check.reverted)} after reverting`,
                "SHA-256": <code>{build.sha256}</code>,
              }}
            />
          </Panel>
          {verification && (
            <Panel title="Verification" note="In a virtual machine" actions={fileLink(verification.console, "Console")}>
              <DataTable label="Steps of verification" rows={verification.steps} columns={STEPS} />
            </Panel>
          )}
        </Columns>
      )}
      {patch.rewritten_patch ? (
        <>
          <Alert severity="warning">
            A model rewrote this patch. Loading proves nothing of its meaning: compare the two before you use it.
          </Alert>
          <Columns>
            {original}
            <FilePanel jobId={jobId} path={patch.rewritten_patch} title="The rewritten patch" maxHeight="400px" />
          </Columns>
        </>
      ) : (
        original
      )}
      {attempts.length > 0 && (
        <Panel title="Attempts">
          <DataTable label="Attempts" rows={attempts} columns={attemptColumns} />
        </Panel>
      )}
    </>
  );
}
