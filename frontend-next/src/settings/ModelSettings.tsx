import Alert from "@mui/material/Alert";
import Button from "@mui/material/Button";
import { useMutation } from "@tanstack/react-query";
import { answer, api, type ApiError, type Schemas } from "@/api/client";
import { PROMPTS } from "@/submit/common";
import { duration } from "@/text/durations";
import { NUMBER, type Field } from "@/ui/fields";
import { ProblemAlert } from "@/ui/states";
import { Prose } from "@/ui/text";
import { SettingsForm, useChangeConfig, type Change, type Config } from "./SettingsForm";

const fields = (config: Config): Field<keyof Change>[] => [
  {
    name: "model",
    label: "Model",
    placeholder: "None",
    help: "With one, parts of the source are sent to its address.",
  },
  {
    name: "model_base_url",
    label: "Address",
    placeholder: "https://…/v1",
    help: "Any OpenAI-compatible endpoint. Changing it clears the key.",
  },
  {
    name: "model_api_key",
    label: "API key",
    type: "password",
    autoComplete: "new-password",
    placeholder: config.model_api_key_set ? "Set. Type to replace it" : "Not set",
    help: "It can be replaced or removed, and never read back.",
  },
  {
    name: "model_token_limit",
    label: "Tokens for each task",
    help: "0 is unlimited. At the limit, a task goes on without the model.",
    ...NUMBER,
  },
  { name: "model_prompt", label: "Prompt", choices: PROMPTS },
  { name: "model_temperature", label: "Temperature", placeholder: "The model's own", ...NUMBER },
  { name: "model_input_price", label: "Price of input", help: "US dollars for a million tokens.", ...NUMBER },
  { name: "model_output_price", label: "Price of output", help: "US dollars for a million tokens.", ...NUMBER },
];

export function ModelSettings({ config }: { config: Config }) {
  const removeKey = useChangeConfig();
  const test = useMutation<Schemas["ModelCheck"], ApiError, Config>({
    mutationFn: () => answer(api.POST("/api/config/model/test")),
  });
  const outcome = test.variables === config ? test.data : undefined; // it says nothing of later settings
  const failure = test.error ?? removeKey.error;
  const actions = (isEdited: boolean) => (
    <>
      <Button disabled={isEdited || !config.model} loading={test.isPending} onClick={() => test.mutate(config)}>
        Test connection
      </Button>
      {config.model_api_key_set && (
        <Button onClick={() => removeKey.mutate({ model_api_key: null })}>Remove key</Button>
      )}
    </>
  );
  return (
    <SettingsForm
      title="Model"
      note="Optional. Its proposals pass the same checks as Harrow's own"
      config={config}
      fields={fields(config)}
      actions={actions}
    >
      {outcome && (
        <Alert severity={outcome.ok ? "success" : "error"}>
          <Prose text={outcome.message} /> {outcome.ok && `It took ${duration(outcome.seconds)}.`}
        </Alert>
      )}
      {failure && <ProblemAlert problem={failure.problem} />}
    </SettingsForm>
  );
}
