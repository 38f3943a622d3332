import { ChevronDown, ChevronRight } from "lucide-react";
import NextLink from "next/link";
import { useState } from "react";
import type { Schemas } from "@/api/client";
import { useAddress } from "@/shell/address";
import { Meter } from "@/ui/figures";

type File = Schemas["FileTotals"];

const OPEN_UP_TO_FILES = 60;

/** `prefix` is the folder that holds all of `files`. */
export function FileTree({ files, prefix = "", depth = 0 }: { files: File[]; prefix?: string; depth?: number }) {
  const address = useAddress();
  const folders = new Map<string, File[]>();
  const own: File[] = [];
  for (const file of files) {
    const end = file.file.indexOf("/", prefix.length) + 1;
    if (!end) own.push(file);
    else if (folders.has(file.file.slice(0, end))) folders.get(file.file.slice(0, end))?.push(file);
    else folders.set(file.file.slice(0, end), [file]);
  }
  const isOpen = folders.size === 1 || files.length <= OPEN_UP_TO_FILES;
  return (
    <>
      {[...folders].map(([path, inside]) => (
        <Folder
          key={path}
          path={path}
          name={path.slice(prefix.length, -1)}
          files={inside}
          depth={depth}
          startsOpen={isOpen}
        />
      ))}
      {own.map(({ file, branches }) => (
        <NextLink
          key={file}
          className="item"
          href={address.to({ file, line: null })}
          scroll={false}
          title={file}
          aria-current={file === address.query.file || undefined}
          style={{ paddingLeft: 12 + depth * 12 + (depth ? 11 : 0) }}
        >
          <span className="clipped">{file.slice(prefix.length)}</span>
          <Meter ratio={branches} />
        </NextLink>
      ))}
    </>
  );
}

function Folder({
  path,
  name,
  files,
  depth,
  startsOpen,
}: {
  path: string;
  name: string;
  files: File[];
  depth: number;
  startsOpen: boolean;
}) {
  const holdsCurrent = useAddress().query.file?.startsWith(path) ?? false;
  const [chosen, setChosen] = useState<boolean>();
  const isOpen = chosen ?? (startsOpen || holdsCurrent);
  const sum = (part: "covered" | "total") => files.reduce((total, file) => total + file.branches[part], 0);
  return (
    <>
      <button
        className="item"
        aria-expanded={isOpen}
        onClick={() => setChosen(!isOpen)}
        style={{ paddingLeft: 12 + depth * 12, fontWeight: 550 }}
      >
        {isOpen ? <ChevronDown className="muted" /> : <ChevronRight className="muted" />}
        <span className="clipped">{name}</span>
        <Meter ratio={{ covered: sum("covered"), total: sum("total") }} />
      </button>
      {isOpen && <FileTree files={files} prefix={path} depth={depth + 1} />}
    </>
  );
}
