import Button from "@mui/material/Button";
import { Check, Copy, Download } from "lucide-react";
import { useState, type ReactNode } from "react";

export function CopyButton({ text, children = "Copy" }: { text: string; children?: ReactNode }) {
  const [outcome, setOutcome] = useState<"Copied" | "Not copied" | null>(null);
  async function copy() {
    setOutcome((await toClipboard(text)) ? "Copied" : "Not copied");
    setTimeout(() => setOutcome(null), 2000);
  }
  return (
    <Button startIcon={outcome === "Copied" ? <Check /> : <Copy />} onClick={() => void copy()} aria-live="polite">
      {outcome ?? children}
    </Button>
  );
}

async function toClipboard(text: string) {
  if (isSecureContext) {
    return navigator.clipboard.writeText(text).then(
      () => true,
      () => false,
    );
  }
  // Over plain HTTP a browser has no clipboard API.
  const fill = (event: ClipboardEvent) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill, { once: true });
  // eslint-disable-next-line @typescript-eslint/no-deprecated
  return document.execCommand("copy");
}

export const DownloadButton = ({ url, children = "Download" }: { url: string; children?: ReactNode }) => (
  <Button href={url} download startIcon={<Download />}>
    {children}
  </Button>
);
