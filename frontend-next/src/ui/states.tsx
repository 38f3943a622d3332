import Alert from "@mui/material/Alert";
import AlertTitle from "@mui/material/AlertTitle";
import Box from "@mui/material/Box";
import Button from "@mui/material/Button";
import Paper from "@mui/material/Paper";
import Skeleton from "@mui/material/Skeleton";
import Typography from "@mui/material/Typography";
import type { UseQueryResult } from "@tanstack/react-query";
import type { ReactNode } from "react";
import type { Problem } from "@/api/client";
import { Prose } from "./text";

/** Data that has come stays on show when a refresh fails: the shell says that it may be out of date. */
export function Loaded<T>({ query, children }: { query: UseQueryResult<T>; children: (data: T) => ReactNode }) {
  if (query.data !== undefined) return children(query.data);
  if (!query.error) return <Loading />;
  return (
    <Box sx={{ ".MuiPaper-root &": { p: 2 } }}>
      <ProblemAlert problem={query.error.problem}>
        {query.error.mayPass && <Button onClick={() => void query.refetch()}>Try again</Button>}
      </ProblemAlert>
    </Box>
  );
}

export const Loading = () => (
  <Box role="status" aria-label="Loading" sx={{ p: 2 }}>
    {["40%", "90%", "70%"].map((width) => (
      <Skeleton key={width} width={width} height={28} />
    ))}
  </Box>
);

export const Empty = ({ title, children }: { title: string; children?: ReactNode }) => (
  <Box sx={{ px: 2, py: 5, textAlign: "center" }}>
    <Typography sx={{ fontWeight: 550 }}>{title}</Typography>
    <Box sx={{ color: "text.secondary", mt: 0.5 }}>{children}</Box>
  </Box>
);

export const EmptyPanel: typeof Empty = (props) => (
  <Paper>
    <Empty {...props} />
  </Paper>
);

interface ProblemProps {
  title?: string;
  problem: Problem;
  severity?: "error" | "warning" | "info";
  children?: ReactNode;
}

export function ProblemAlert({ title, problem, severity = "error", children }: ProblemProps) {
  const [cause = "", ...output] = problem.message.trim().split("\n");
  return (
    <Alert severity={severity}>
      {title && <AlertTitle sx={{ fontWeight: 600 }}>{title}</AlertTitle>}
      <Prose text={cause} />
      {output.length > 0 && (
        <Box component="pre" tabIndex={0} sx={{ my: 1, maxHeight: 240, overflow: "auto" }}>
          {output.join("\n")}
        </Box>
      )}
      {problem.remedy && (
        <Box sx={{ mt: 0.5 }}>
          <strong>What to do: </strong>
          <Prose text={problem.remedy} />
        </Box>
      )}
      {children && <Box sx={{ mt: 1 }}>{children}</Box>}
    </Alert>
  );
}

export function Warnings({ texts }: { texts: string[] }) {
  if (!texts.length) return null;
  return (
    <Alert severity="warning">
      {[...new Set(texts)].map((text) => (
        <div key={text}>
          <Prose text={text} />
        </div>
      ))}
    </Alert>
  );
}
