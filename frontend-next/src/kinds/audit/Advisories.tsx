import Box from "@mui/material/Box";
import MuiLink from "@mui/material/Link";
import Typography from "@mui/material/Typography";
import NextLink from "next/link";
import type { ReactNode } from "react";
import type { Schemas } from "@/api/client";
import { useAddress } from "@/shell/address";
import { sentence } from "@/text/format";
import { Badge } from "@/ui/badges";
import { Facts } from "@/ui/figures";
import { Column, Columns, Panel, Row, Scroller } from "@/ui/layout";
import { Block, Prose, Small } from "@/ui/text";
import { TALL } from "@/viewers/LineWindow";
import { CallPath, PlaceLink } from "./CallPath";

type Finding = Schemas["AuditFinding"];

const TONES = { reachable: "bad", unknown: "doubtful", unreachable: "muted" } as const;
const EVIDENCE_TITLES = {
  reachable: "Call path",
  unknown: "A path that may exist",
  unreachable: "Code that nothing leads to",
};

const keyOf = (finding: Finding) => `${finding.package}@${finding.version}/${finding.id}`;

const Verdict = ({ verdict }: Finding) => <Badge tone={TONES[verdict]}>{sentence(verdict)}</Badge>;

export function Advisories({ jobId, findings, note }: { jobId: string; findings: Finding[]; note: ReactNode }) {
  const address = useAddress();
  const current = findings.find((finding) => keyOf(finding) === address.query.advisory) ?? findings[0];
  return (
    <Columns widths="minmax(300px, 1fr) 2fr">
      <Panel title="Advisories" note={note}>
        <Scroller label="Advisories, reachable ones first" height={TALL} current={address.query.advisory}>
          {findings.map((finding) => (
            <NextLink
              key={keyOf(finding)}
              className="item"
              href={address.to({ advisory: keyOf(finding) })}
              scroll={false}
              aria-current={finding === current || undefined}
            >
              <div className="clipped">
                {finding.package} {finding.version}
                <Small>
                  {finding.id} · {finding.fixed_in ? `fixed in ${finding.fixed_in}` : "no fix"}
                </Small>
              </div>
              <Verdict {...finding} />
            </NextLink>
          ))}
        </Scroller>
      </Panel>
      {current && <Advisory jobId={jobId} finding={current} />}
    </Columns>
  );
}

const Part = ({ title, children }: { title: string; children: ReactNode }) => (
  <Column sx={{ gap: 1 }}>
    <Typography variant="h3">{title}</Typography>
    {children}
  </Column>
);

function Advisory({ jobId, finding }: { jobId: string; finding: Finding }) {
  const { evidence, doubts, symbols } = finding;
  const badges = (
    <>
      <Verdict {...finding} />
      {finding.tests_only && <Badge>Only from tests</Badge>}
      {finding.decided_by === "model" && <Badge tone="accent">By a model, evidence checked</Badge>}
    </>
  );
  const references = finding.references.filter((url) => /^https?:\/\//.test(url));
  return (
    <Panel title={finding.id} note={badges} padded>
      <Box sx={{ overflowWrap: "anywhere" }}>
        <Typography sx={{ fontWeight: 550 }}>{finding.summary}</Typography>
        <Prose text={finding.reason} />
      </Box>
      <Facts
        facts={{
          Remedy: finding.fixed_in
            ? `Upgrade ${finding.package} from ${finding.version} to ${finding.fixed_in}`
            : "No release fixes it",
          Severity: finding.severity,
          "Also known as": finding.aliases.join(", "),
        }}
      />
      {evidence.length > 0 && (
        <Part title={EVIDENCE_TITLES[finding.verdict]}>
          <CallPath jobId={jobId} steps={evidence} />
        </Part>
      )}
      {doubts.length > 0 && (
        <Part title="What leaves it in doubt">
          {doubts.map((doubt, index) => (
            <Row key={index} sx={{ rowGap: 0 }}>
              <span>
                <Prose text={doubt.reason} />
              </span>
              {doubt.at && <PlaceLink jobId={jobId} at={doubt.at} />}
            </Row>
          ))}
        </Part>
      )}
      {symbols.length > 0 && (
        <Part title="Vulnerable code">
          <Scroller label="Vulnerable code" height="260px">
            {symbols.map((symbol, index) => (
              <Box key={index} sx={{ mb: 1 }}>
                <Row sx={{ rowGap: 0 }}>
                  <code>{symbol.name}</code>
                  <PlaceLink jobId={jobId} at={{ ...symbol, package: null }} />
                  {symbol.confidence === "possible" && <Badge>Possibly</Badge>}
                </Row>
                <Small>
                  <Prose text={symbol.reasons.join("; ")} />
                </Small>
              </Box>
            ))}
          </Scroller>
        </Part>
      )}
      {(finding.details || references.length > 0) && (
        <Box component="details" sx={{ "& > *:not(summary)": { display: "block", mt: 1, overflowWrap: "anywhere" } }}>
          <Box component="summary" sx={{ cursor: "pointer", fontWeight: 600 }}>
            The advisory&apos;s own text
          </Box>
          <Block>{finding.details}</Block>
          {references.map((url) => (
            <MuiLink key={url} href={url} target="_blank" rel="noreferrer">
              {url}
            </MuiLink>
          ))}
        </Box>
      )}
    </Panel>
  );
}
