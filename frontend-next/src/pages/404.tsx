import { Page } from "@/ui/layout";
import { EmptyPanel } from "@/ui/states";
import { Link } from "@/ui/text";

export default function NotFound() {
  return (
    <Page title="Not found">
      <EmptyPanel title="There is no page at this address">
        <Link href="/">Go to the overview</Link>
      </EmptyPanel>
    </Page>
  );
}
