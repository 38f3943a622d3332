import Button from "@mui/material/Button";
import { useMutation, useQuery } from "@tanstack/react-query";
import { answer, api } from "@/api/client";
import { systemQuery } from "@/api/queries";
import { sentence, whole } from "@/text/format";
import { Badge } from "@/ui/badges";
import { Facts } from "@/ui/figures";
import { Panel } from "@/ui/layout";
import { ProblemAlert } from "@/ui/states";
import { Prose } from "@/ui/text";

export function Server() {
  const system = useQuery(systemQuery).data;
  const doctor = useMutation({ mutationFn: () => answer(api.GET("/api/doctor")) });
  const checks = (doctor.data?.checks ?? []).map(
    ({ name, ok, required, detail, remedy }) =>
      [
        name,
        <>
          <Badge tone={ok ? "good" : required ? "bad" : "doubtful"}>
            {ok ? "OK" : required ? "Fails" : "Optional"}
          </Badge>{" "}
          <Prose text={ok ? detail : `${detail} ${remedy}`} />
        </>,
      ] as const,
  );
  const check = (
    <Button loading={doctor.isPending} onClick={() => doctor.mutate()}>
      Check its tools
    </Button>
  );
  return (
    <Panel title="This server" actions={check} padded>
      <Facts
        facts={{
          Version: system?.version,
          Executor: system && sentence(system.executor.kind),
          "Largest upload": system && `${whole(system.limits.upload_mb)} MB`,
          ...Object.fromEntries(checks),
        }}
      />
      {doctor.error && <ProblemAlert problem={doctor.error.problem} />}
    </Panel>
  );
}
