import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { downloadUrl } from "@/api/client";
import { fileQuery, MAX_FILE_BYTES, type FileContent } from "@/api/queries";
import { baseName, bytes } from "@/text/format";
import { CopyButton, DownloadButton } from "@/ui/buttons";
import { Panel } from "@/ui/layout";
import { Empty, Loaded } from "@/ui/states";
import { CodeView, splitLines, type CodeOptions } from "./CodeView";
import { FindBox } from "./FindBox";
import { HexView } from "./HexView";

interface Props extends CodeOptions {
  jobId: string;
  path: string;
  title?: string;
  note?: ReactNode;
  actions?: ReactNode;
  hex?: boolean;
  /** Shown under the file. */
  children?: ReactNode;
}

const looksBinary = (file: FileContent) => file.bytes.subarray(0, 8000).includes(0);

/** One artifact, as text or in hex. With `onSelect`, its lines can be searched and linked to. */
export function FilePanel({ jobId, path, title = baseName(path), note, actions, hex, children, ...options }: Props) {
  const query = useQuery(fileQuery(jobId, path));
  const file = query.data;
  const text = file && !hex && !looksBinary(file) ? file.text : null;

  function find(wanted: string, first: number) {
    const lines = splitLines(text?.toLowerCase() ?? "");
    return lines.findIndex((line, index) => index >= first - 1 && line.includes(wanted.toLowerCase())) + 1 || null;
  }

  function content(file: FileContent | null) {
    if (!file) return <Empty title="The task has no such file" />;
    if (!file.bytes.length) return <Empty title="It is empty" />;
    if (text === null) return <HexView key={path} name={path} bytes={file.bytes} maxHeight={options.maxHeight} />;
    return <CodeView key={path} name={path} text={text} {...options} />;
  }

  return (
    <Panel
      title={title}
      note={file?.isCut ? `The first ${bytes(MAX_FILE_BYTES)}` : (note ?? (file && bytes(file.bytes.length)))}
      actions={
        <>
          {actions}
          {text && options.onSelect && <FindBox line={options.line} find={find} onFound={options.onSelect} />}
          {text && !file?.isCut && <CopyButton text={text} />}
          {file && <DownloadButton url={downloadUrl(jobId, path)} />}
        </>
      }
    >
      <Loaded query={query}>{content}</Loaded>
      {children}
    </Panel>
  );
}
