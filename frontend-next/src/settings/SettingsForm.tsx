import Button from "@mui/material/Button";
import { useMutation, useQueryClient } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { answer, api, type Schemas } from "@/api/client";
import { configQuery } from "@/api/queries";
import { Fields, shown, useFields, type Field } from "@/ui/fields";
import { Form } from "@/ui/forms";
import { Panel, Row } from "@/ui/layout";
import { ProblemAlert } from "@/ui/states";

export type Config = Schemas["Config"];
export type Change = Schemas["ConfigChange"];

export function useChangeConfig() {
  const client = useQueryClient();
  return useMutation({
    mutationFn: (body: Change) => answer(api.PUT("/api/config", { body })),
    onSuccess: (config) => client.setQueryData(configQuery.queryKey, config),
  });
}

interface Props {
  title: string;
  note?: string;
  config: Config;
  fields: Field[];
  /** Where the fields' values are, if not at the top of the settings. */
  part?: (config: Config) => object;
  toChange?: (changed: Record<string, unknown>) => Change;
  actions?: (isEdited: boolean) => ReactNode;
  children?: ReactNode;
}

/** Sends only what was edited: a value that is stored no longer follows the server's environment. */
export function SettingsForm({ title, note, config, fields, part = (all) => all, toChange, actions, children }: Props) {
  const stored = shown(fields, part(config));
  const form = useFields(stored);
  const save = useChangeConfig();
  const edited = fields.filter(({ name }) => form.values[name] !== stored[name]);
  const fieldOf = (path: string) => fields.find(({ name }) => path.split(".").includes(name))?.name;

  function send() {
    const changed = form.read(fields.filter((field) => field.required ?? edited.includes(field)));
    if (!changed || !edited.length) return;
    save.mutate(toChange ? toChange(changed) : changed, {
      onSuccess: form.reset,
      onError: ({ faults }) =>
        form.blame(Object.fromEntries(faults.map((each) => [fieldOf(each.field) ?? "", each.message]))),
    });
  }

  return (
    <Form onSubmit={send}>
      <Panel title={title} note={note} padded>
        <Fields fields={fields} form={form} />
        {children}
        {save.error && !save.error.faults.some(({ field }) => fieldOf(field)) && (
          <ProblemAlert problem={save.error.problem} />
        )}
        <Row>
          <Button type="submit" variant={edited.length ? "contained" : "outlined"}>
            Save
          </Button>
          {actions?.(edited.length > 0)}
          <span role="status" className="muted">
            {edited.length ? "Not saved yet" : save.isSuccess && "Saved"}
          </span>
        </Row>
      </Panel>
    </Form>
  );
}
