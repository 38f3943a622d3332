import { useQuery } from "@tanstack/react-query";
import { configQuery } from "@/api/queries";
import { GitCredentials, Webhook } from "@/settings/Connections";
import { ModelSettings } from "@/settings/ModelSettings";
import { Server } from "@/settings/Server";
import { SettingsForm, type Change } from "@/settings/SettingsForm";
import { BUDGETS } from "@/submit/common";
import { NUMBER, type Field } from "@/ui/fields";
import { Page } from "@/ui/layout";
import { Loaded } from "@/ui/states";

const DEFAULT_BUDGETS = BUDGETS.map((field) => ({ ...field, required: "Give a duration, or `unlimited`." }));

const QUEUE: Field<keyof Change>[] = [
  { name: "max_running_tasks", label: "Tasks at once", help: "0 pauses the queue.", ...NUMBER },
  {
    name: "keep_days",
    label: "Days to keep finished tasks",
    help: "0 keeps them for ever. Older ones are deleted, with their files.",
    ...NUMBER,
  },
];

export default function Settings() {
  return (
    <Page title="Settings" subtitle="They hold for the whole installation, and override its environment." narrow>
      <Loaded query={useQuery(configQuery)}>
        {(config) => (
          <>
            <SettingsForm
              title="Budgets"
              note="For tasks from here or the API that name none"
              config={config}
              fields={DEFAULT_BUDGETS}
              part={(all) => all.default_budgets}
              toChange={(changed) => ({ default_budgets: changed })}
            />
            <ModelSettings config={config} />
            <SettingsForm title="Queue" config={config} fields={QUEUE} />
            <GitCredentials config={config} />
            <Webhook config={config} />
            <Server />
          </>
        )}
      </Loaded>
    </Page>
  );
}
