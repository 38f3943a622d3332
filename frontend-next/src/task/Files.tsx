import Button from "@mui/material/Button";
import { useInfiniteQuery } from "@tanstack/react-query";
import { CornerLeftUp, ExternalLink, File, Folder } from "lucide-react";
import NextLink from "next/link";
import { answer, api, artifactUrl, type Job } from "@/api/client";
import { folderKey } from "@/api/queries";
import { useAddress } from "@/shell/address";
import { baseName, bytes } from "@/text/format";
import { Columns, Panel, Scroller } from "@/ui/layout";
import { EmptyPanel, Loaded } from "@/ui/states";
import { FilePanel } from "@/viewers/FilePanel";
import { TALL } from "@/viewers/LineWindow";

const parentOf = (path: string) => path.split("/").slice(0, -1).join("/");

/** `path` is the file on show. The folder listed is the file's own, unless `folder` names another; the top is `.`. */
export function Files({ job }: { job: Job }) {
  const address = useAddress();
  const { path } = address.query;
  const folder = address.query.folder ?? (parentOf(path ?? "") || ".");
  const listing = useInfiniteQuery({
    queryKey: folderKey(job.job_id, "listing", folder),
    queryFn: ({ pageParam: cursor }) => {
      const query = { folder, cursor, recursive: false, limit: 200 };
      return answer(api.GET("/api/task/{job_id}/artifacts", { params: { path: { job_id: job.job_id }, query } }));
    },
    initialPageParam: "0",
    getNextPageParam: (page) => page.next_cursor,
  });
  return (
    <Columns widths="300px 1fr">
      <Panel title={folder === "." ? "The task's folder" : `${folder}/`}>
        <Scroller label="Files" height={TALL}>
          {folder !== "." && (
            <NextLink className="item" href={address.to({ folder: parentOf(folder) || "." })} scroll={false}>
              <CornerLeftUp className="muted" /> Up
            </NextLink>
          )}
          <Loaded query={listing}>
            {({ pages }) =>
              pages
                .flatMap((page) => page.items)
                .toSorted((one, other) => Number(other.is_folder) - Number(one.is_folder))
                .map((entry) => (
                  <NextLink
                    key={entry.path}
                    className="item"
                    href={address.to(
                      entry.is_folder ? { folder: entry.path } : { path: entry.path, folder: null, line: null },
                    )}
                    scroll={false}
                    aria-current={entry.path === path || undefined}
                  >
                    {entry.is_folder ? <Folder color="var(--accent)" /> : <File className="muted" />}
                    <span className="clipped">{baseName(entry.path)}</span>
                    {!entry.is_folder && <span className="muted">{bytes(entry.size)}</span>}
                  </NextLink>
                ))
            }
          </Loaded>
          {listing.hasNextPage && (
            <Button variant="text" fullWidth onClick={() => void listing.fetchNextPage()}>
              Show more
            </Button>
          )}
        </Scroller>
      </Panel>
      {path ? (
        <FilePanel
          jobId={job.job_id}
          path={path}
          line={address.line}
          onSelect={(line) => address.replace({ line })}
          actions={
            path.endsWith(".html") && (
              <Button href={artifactUrl(job.job_id, path)} target="_blank" startIcon={<ExternalLink />}>
                Open
              </Button>
            )
          }
        />
      ) : (
        <EmptyPanel title="Choose a file">Everything that the task wrote is here, with its source.</EmptyPanel>
      )}
    </Columns>
  );
}
