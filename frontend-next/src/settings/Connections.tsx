import Button from "@mui/material/Button";
import Chip from "@mui/material/Chip";
import type { Field } from "@/ui/fields";
import { Row } from "@/ui/layout";
import { ProblemAlert } from "@/ui/states";
import { SettingsForm, useChangeConfig, type Config } from "./SettingsForm";

const CREDENTIAL: Field[] = [
  { name: "git_credentials", label: "Host", placeholder: "github.com", required: "Name the host." },
  {
    name: "secret",
    label: "Token",
    type: "password",
    autoComplete: "new-password",
    help: "Or `user:password`. Never read back.",
    required: "Give its token.",
  },
];

export function GitCredentials({ config }: { config: Config }) {
  const remove = useChangeConfig();
  return (
    <SettingsForm
      title="Private repositories"
      config={config}
      fields={CREDENTIAL}
      toChange={({ git_credentials: host, secret }) => ({ git_credentials: { [host as string]: secret as string } })}
    >
      {config.git_credential_hosts.length > 0 && (
        <Row>
          {config.git_credential_hosts.map((host) => (
            <Chip
              key={host}
              size="small"
              label={host}
              aria-label={`${host}. Press Delete to remove its token`}
              onDelete={() => remove.mutate({ git_credentials: { [host]: null } })}
            />
          ))}
        </Row>
      )}
      {remove.error && <ProblemAlert problem={remove.error.problem} />}
    </SettingsForm>
  );
}

export function Webhook({ config }: { config: Config }) {
  const remove = useChangeConfig();
  const origin = config.webhook_origin;
  const field = {
    name: "webhook_url",
    label: "URL",
    placeholder: origin ? `${origin}/…` : "Not set",
    help: "Only its host is shown again.",
  };
  return (
    <SettingsForm
      title="Webhook"
      note="Told of each new real bug"
      config={config}
      fields={[field]}
      actions={() => origin && <Button onClick={() => remove.mutate({ webhook_url: null })}>Remove webhook</Button>}
    >
      {remove.error && <ProblemAlert problem={remove.error.problem} />}
    </SettingsForm>
  );
}
