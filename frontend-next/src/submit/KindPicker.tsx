import Box from "@mui/material/Box";
import Paper from "@mui/material/Paper";
import Radio from "@mui/material/Radio";
import RadioGroup from "@mui/material/RadioGroup";
import { FORMS, KINDS, type FormKind } from "@/kinds";
import { Small } from "@/ui/text";

export function KindPicker({ kind, onChange }: { kind: FormKind; onChange: (kind: string) => void }) {
  return (
    <RadioGroup
      aria-label="Kind of task"
      value={kind}
      onChange={(_, chosen) => onChange(chosen)}
      sx={{ display: "grid", gap: 1, gridTemplateColumns: { xs: "1fr", sm: "1fr 1fr" } }}
    >
      {(Object.keys(FORMS) as FormKind[])
        .filter((name) => name === kind || !FORMS[name].followsOn)
        .map((name) => (
          <Paper
            key={name}
            component="label"
            sx={{
              display: "flex",
              alignItems: "start",
              gap: 1,
              p: 1.5,
              cursor: "pointer",
              borderColor: name === kind ? "primary.main" : "divider",
            }}
          >
            <Radio value={name} size="small" sx={{ p: 0.25, mt: -0.25 }} />
            <div>
              <Box sx={{ fontWeight: 600 }}>{KINDS[name].label}</Box>
              <Small>{FORMS[name].question}</Small>
            </div>
          </Paper>
        ))}
    </RadioGroup>
  );
}
