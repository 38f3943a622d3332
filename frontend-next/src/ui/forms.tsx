import Box from "@mui/material/Box";
import InputAdornment from "@mui/material/InputAdornment";
import TextField, { type TextFieldProps } from "@mui/material/TextField";
import { Search } from "lucide-react";
import { useId, type ReactNode } from "react";
import { Prose } from "./text";

export const Form = ({ onSubmit, children }: { onSubmit: () => void; children: ReactNode }) => (
  <form
    noValidate
    onSubmit={(event) => {
      event.preventDefault();
      onSubmit();
    }}
  >
    {children}
  </form>
);

export type InputProps = Pick<TextFieldProps, "type" | "autoComplete" | "autoFocus" | "placeholder" | "minRows"> & {
  label: string;
  value: string;
  onChange: (value: string) => void;
  help?: string;
  fault?: string;
  choices?: Record<string, string>;
};

export function Input({ label, onChange, help, fault, choices, ...rest }: InputProps) {
  const id = useId();
  const said = fault ?? help;
  return (
    <div>
      <Box component="label" htmlFor={id} sx={{ display: "block", fontWeight: 550, mb: 0.5 }}>
        {label}
      </Box>
      <TextField
        id={id}
        fullWidth
        autoComplete="off"
        select={Boolean(choices)}
        multiline={Boolean(rest.minRows)}
        maxRows={rest.minRows ? 14 : undefined}
        error={Boolean(fault)}
        helperText={said && <Prose text={said} />}
        onChange={(event) => onChange(event.target.value)}
        slotProps={{
          select: { native: true },
          htmlInput: { spellCheck: false, autoCapitalize: "off" },
          formHelperText: {
            role: fault ? "alert" : undefined,
            sx: { whiteSpace: "pre-line", overflowWrap: "anywhere" },
          },
        }}
        {...rest}
      >
        {choices && options(choices)}
      </TextField>
    </div>
  );
}

const options = (choices: Record<string, string>) =>
  Object.entries(choices).map(([value, label]) => (
    <option key={value} value={value}>
      {label}
    </option>
  ));

const DENSE = { "& .MuiInputBase-input": { py: "6px" } };

interface ControlProps {
  label: string;
  value: string;
  onChange: (value: string) => void;
}

/** For a toolbar, where the choices speak for themselves. */
export const Choice = ({ label, value, onChange, choices }: ControlProps & { choices: Record<string, string> }) => (
  <TextField
    select
    value={value}
    onChange={(event) => onChange(event.target.value)}
    slotProps={{ select: { native: true }, htmlInput: { "aria-label": label } }}
    sx={DENSE}
  >
    {options(choices)}
  </TextField>
);

export function SearchInput({ label, value, onChange, width = 320 }: ControlProps & { width?: number }) {
  const startAdornment = (
    <InputAdornment position="start">
      <Search />
    </InputAdornment>
  );
  return (
    <TextField
      type="search"
      placeholder={label}
      value={value}
      onChange={(event) => onChange(event.target.value.replace(/\p{Cc}/gu, " "))}
      slotProps={{ input: { startAdornment, sx: { pl: 1.25 } }, htmlInput: { "aria-label": label, maxLength: 200 } }}
      sx={{ ...DENSE, width, maxWidth: "100%" }}
    />
  );
}
