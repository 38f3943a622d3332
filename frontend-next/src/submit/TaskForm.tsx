import Box from "@mui/material/Box";
import Button from "@mui/material/Button";
import { useIsMutating } from "@tanstack/react-query";
import { ChevronDown, ChevronRight } from "lucide-react";
import { useState } from "react";
import type { Job, Schemas } from "@/api/client";
import { FORMS, type FormKind } from "@/kinds";
import { oneOf, useAddress } from "@/shell/address";
import { budget } from "@/text/durations";
import { Fields, linesOf, shown, useFields, type Field, type Values } from "@/ui/fields";
import { Form } from "@/ui/forms";
import { Column, Panel, Row } from "@/ui/layout";
import { ProblemAlert } from "@/ui/states";
import { BUDGETS, MODEL } from "./common";
import { KindPicker } from "./KindPicker";
import { useSubmit } from "./useSubmit";

/** `like` is an earlier task, whose options are filled in. */
export function TaskForm({ config, like }: { config: Schemas["Config"]; like?: Job }) {
  const address = useAddress();
  const kind: FormKind = oneOf(FORMS, address.query.kind ?? like?.kind) ?? "fuzz";
  const withDefault = (field: Field) => {
    const limit = BUDGETS.find(({ name }) => name === field.name);
    return limit ? { placeholder: budget(config.default_budgets[limit.name]), ...field } : field;
  };
  const main = FORMS[kind].main.map(withDefault);
  const more = [...FORMS[kind].more, ...(config.model ? MODEL : [])].map(withDefault);
  const fields = [...main, ...more];

  const { code_url = like?.spec?.code_url, file = like?.spec?.file, finding = like?.spec?.finding } = address.query;
  const form = useFields(shown(fields, { ...like?.spec, code_url, file, finding }));
  const [showsMore, setShowsMore] = useState(Boolean(like));
  const isMoreOpen = showsMore || more.some(({ name }) => form.faults[name]);
  if (isMoreOpen && !showsMore) setShowsMore(true);
  const isAttaching = useIsMutating({ mutationKey: ["attach"] }) > 0;

  const faultsOf = (faults: Schemas["Fault"][]) => byField(faults, fields, linesOf(form.values.code_url ?? ""));
  const submit = useSubmit(({ faults }) => form.blame(faultsOf(faults)));
  const isUnplaced = submit.error && !Object.keys(faultsOf(submit.error.faults)).length;

  function send() {
    const read = form.read(fields);
    if (!read) return;
    const options = Object.fromEntries(Object.entries(read).filter(([, value]) => value !== null));
    const sources = (read.code_url ?? [read.kernel]) as string[];
    submit.mutate(sources.map((code_url) => ({ ...options, kind, code_url })));
  }

  return (
    <Form onSubmit={send}>
      <Column>
        <KindPicker kind={kind} onChange={(chosen) => address.replace({ kind: chosen })} />
        <Panel padded>
          <Fields fields={main} form={form} />
          <Box sx={{ borderTop: 1, borderColor: "divider", pt: 1, mb: -1 }}>
            <Button
              variant="text"
              aria-expanded={isMoreOpen}
              startIcon={isMoreOpen ? <ChevronDown /> : <ChevronRight />}
              onClick={() => setShowsMore(!isMoreOpen)}
              sx={{ ml: -1 }}
            >
              More options
            </Button>
          </Box>
          {isMoreOpen && <Fields fields={more} form={form} />}
        </Panel>
        {submit.error && isUnplaced && <ProblemAlert title="Nothing was submitted" problem={submit.error.problem} />}
        <Row>
          <Button type="submit" variant="contained" size="medium" disabled={isAttaching}>
            {submit.isPending ? "Starting…" : "Start task"}
          </Button>
        </Row>
      </Column>
    </Form>
  );
}

/** The API names a field as `jobs.2.code_url`. Jobs differ only in their source, so other faults repeat. */
function byField(faults: Schemas["Fault"][], fields: Field[], sources: string[]): Values {
  const found: Record<string, Set<string>> = {};
  for (const { field, message } of faults) {
    const [, job, name = ""] = field.split(".");
    const source = name === "code_url" && sources.length > 1 ? `${sources[Number(job)] ?? ""}: ` : "";
    if (fields.some((each) => each.name === name)) (found[name] ??= new Set()).add(source + message);
  }
  return Object.fromEntries(Object.entries(found).map(([name, messages]) => [name, [...messages].join("\n")]));
}
