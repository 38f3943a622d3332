import Box from "@mui/material/Box";
import type { Schemas } from "@/api/client";
import { fileHref } from "@/shell/address";
import { place } from "@/text/format";
import { Badge } from "@/ui/badges";
import { Row } from "@/ui/layout";
import { Block, Link, Prose } from "@/ui/text";

type Step = Schemas["Step"];

export function PlaceLink({ jobId, at }: { jobId: string; at: Pick<Step, "file" | "line" | "package" | "path"> }) {
  return (
    <>
      <Link href={fileHref(jobId, at.path, at.line)} mono toTop>
        {place(at.file, at.line)}
      </Link>
      {at.package && <Badge>{at.package}</Badge>}
    </>
  );
}

export function CallPath({ jobId, steps }: { jobId: string; steps: Step[] }) {
  if (!steps.length) return null;
  return (
    <Box
      component="ol"
      sx={{
        m: 0,
        pl: 2.5,
        display: "grid",
        gap: 1.25,
        "& li::marker": { color: "text.secondary" },
        "& pre": { mt: 0.5, py: 0.75 },
      }}
    >
      {steps.map((step, index) => (
        <li key={index}>
          <Row sx={{ rowGap: 0 }}>
            <PlaceLink jobId={jobId} at={step} />
            <span className="muted">
              <Prose text={[step.function && `\`${step.function}\``, step.note].filter(Boolean).join(" ")} />
            </span>
          </Row>
          {step.code && <Block>{step.code.trim()}</Block>}
        </li>
      ))}
    </Box>
  );
}
