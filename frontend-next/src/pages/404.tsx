import { Page, Panel } from "@/ui/layout";
import { Empty } from "@/ui/states";
import { Link } from "@/ui/text";

export default function NotFound() {
  return (
    <Page title="Not found">
      <Panel>
        <Empty title="There is no page at this address">
          <Link href="/">Go to the overview</Link>
        </Empty>
      </Panel>
    </Page>
  );
}
