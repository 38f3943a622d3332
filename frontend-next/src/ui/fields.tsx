import Box from "@mui/material/Box";
import Button from "@mui/material/Button";
import Checkbox from "@mui/material/Checkbox";
import FormControlLabel from "@mui/material/FormControlLabel";
import { useMutation } from "@tanstack/react-query";
import { Paperclip } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { budget, parseDuration } from "@/text/durations";
import { Input, type InputProps } from "./forms";
import { Row } from "./layout";
import { Small } from "./text";

/** A form's text, by field. A ticked box is "on". */
export type Values = Partial<Record<string, string>>;

/** What each chosen file stands for, by the name that the form shows for it. */
export type Attached = Map<string, string>;

export interface Field<Name extends string = string> extends Pick<
  InputProps,
  "label" | "help" | "placeholder" | "choices" | "minRows" | "type" | "autoComplete"
> {
  name: Name;
  /** From text to the API's value. What it throws is shown at the field. */
  read?: (text: string, attached: Attached) => unknown;
  /** And back. */
  show?: (value: never) => string;
  /** The fault, when it is left empty. */
  required?: string;
  box?: boolean;
  attach?: { label: string; take: (file: File) => Promise<string> };
}

export const linesOf = (text: string) => text.split("\n").flatMap((line) => line.trim() || []);

export const DURATION = { read: parseDuration, show: budget };
export const LINES = { read: linesOf, show: (lines: string[]) => lines.join("\n"), minRows: 2 };
export const BOX = { box: true, read: () => true, show: (on: boolean) => (on ? "on" : "") };
export const NUMBER = {
  read(text: string) {
    // A comma only ever groups thousands, so that 0,5 is refused and not read as 5.
    if (!/^(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?$/.test(text)) throw new Error("Write a number, like 12 or 0.5.");
    return Number(text.replaceAll(",", ""));
  },
};

export const shown = (fields: Field[], source: object): Values =>
  Object.fromEntries(
    fields.map(({ name, show = String }) => {
      const value = (source as Record<string, unknown>)[name];
      return [name, value === null || value === undefined ? "" : show(value as never)];
    }),
  );

/** A field that was not edited follows `stored`. */
export function useFields(stored: Values) {
  const [edits, setEdits] = useState<Values>({});
  const values = { ...stored, ...edits };
  const [faults, setFaults] = useState<Values>({});
  const [blames, setBlames] = useState(0);
  const [attached] = useState<Attached>(() => new Map());

  useEffect(() => {
    if (blames) document.activeElement?.closest("form")?.querySelector<HTMLElement>("[aria-invalid=true]")?.focus();
  }, [blames]);

  function blame(found: Values) {
    setFaults(found);
    setBlames((count) => count + 1);
  }

  function set(name: string, change: (before: string) => string) {
    setEdits((before) => ({ ...before, [name]: change(before[name] ?? stored[name] ?? "") }));
    setFaults((before) => ({ ...before, [name]: undefined }));
  }

  /** The values, with null for the empty ones. If any is wrong, it shows the faults and gives nothing. */
  function read(fields: Field[]) {
    const result: Record<string, unknown> = {};
    const found: Values = {};
    for (const field of fields) {
      const text = values[field.name]?.trim();
      try {
        if (!text && field.required) throw new Error(field.required);
        result[field.name] = text ? (field.read ? field.read(text, attached) : text) : null;
      } catch (fault) {
        found[field.name] = (fault as Error).message;
      }
    }
    blame(found);
    return Object.keys(found).length ? null : result;
  }

  return { values, faults, attached, blame, set, read, reset: () => setEdits({}) };
}

type FormState = ReturnType<typeof useFields>;

export const Fields = ({ fields, form }: { fields: Field[]; form: FormState }) => (
  <Box sx={{ display: "grid", gap: 2, gridTemplateColumns: { xs: "1fr", sm: "1fr 1fr" } }}>
    {fields.map((field) => (
      <Box
        key={field.name}
        sx={{ minWidth: 0, gridColumn: field.minRows || field.box || field.attach ? "1 / -1" : "auto" }}
      >
        <Control field={field} form={form} />
      </Box>
    ))}
  </Box>
);

function Control({ field, form }: { field: Field; form: FormState }) {
  const { name, label, help, placeholder, choices, minRows, type, autoComplete = "off" } = field;
  const value = form.values[name] ?? "";
  const onChange = (text: string) => form.set(name, () => text);
  if (field.box) {
    const box = (
      <Checkbox
        size="small"
        checked={Boolean(value)}
        onChange={(_, on) => onChange(on ? "on" : "")}
        sx={{ py: 0.25 }}
      />
    );
    return <FormControlLabel control={box} label={label} />;
  }
  return (
    <>
      <Input
        {...{ label, help, placeholder, choices, minRows, type, autoComplete, value, onChange }}
        fault={form.faults[name]}
      />
      {field.attach && <Attach field={field} form={form} {...field.attach} />}
    </>
  );
}

function Attach({ field, form, label, take }: { field: Field; form: FormState } & NonNullable<Field["attach"]>) {
  const picker = useRef<HTMLInputElement>(null);
  const many = Boolean(field.minRows);
  const attach = useMutation({
    mutationKey: ["attach"],
    async mutationFn(files: File[]) {
      for (const file of files) {
        const content = await take(file);
        let name = file.name.trim();
        for (let copy = 2; form.attached.has(name); copy++) name = `${file.name.trim()} (${copy})`;
        form.attached.set(name, content);
        form.set(field.name, (before) => [...(many ? linesOf(before) : []), name].join("\n"));
      }
    },
    onError: (failure) => form.blame({ [field.name]: failure.message }),
  });
  return (
    <Row sx={{ mt: 1 }}>
      <Button
        startIcon={<Paperclip />}
        loading={attach.isPending}
        loadingPosition="start"
        onClick={() => picker.current?.click()}
      >
        {label}
      </Button>
      {attach.isPending && <Small>Sending…</Small>}
      <input
        ref={picker}
        type="file"
        hidden
        multiple={many}
        onChange={({ target }) => {
          attach.mutate([...(target.files ?? [])]);
          target.value = "";
        }}
      />
    </Row>
  );
}
