import Button from "@mui/material/Button";
import Dialog from "@mui/material/Dialog";
import Typography from "@mui/material/Typography";
import { useMutation, useQueryClient } from "@tanstack/react-query";
import { useId, useState } from "react";
import { answer, api, type Schemas } from "@/api/client";
import { Form, Input } from "@/ui/forms";
import { Column, Row } from "@/ui/layout";
import type { Tracked } from "./tables";

export function StatusActions({ finding }: { finding: Tracked }) {
  const client = useQueryClient();
  const titleId = useId();
  const [isAsking, setIsAsking] = useState(false);
  const [reason, setReason] = useState("");
  const params = { path: { finding_id: finding.id }, query: { repository: finding.repository } };
  const change = useMutation({
    mutationFn: (body: Schemas["FindingChange"]) => answer(api.PATCH("/api/findings/{finding_id}", { params, body })),
    onSuccess: async () => {
      await client.invalidateQueries({ queryKey: ["findings"] });
      setIsAsking(false);
    },
  });
  const isClosed = finding.status === "dismissed" || finding.status === "fixed";
  return (
    <>
      <Button onClick={() => (isClosed ? change.mutate({ status: "open" }) : setIsAsking(true))}>
        {isClosed ? "Reopen" : "Dismiss"}
      </Button>
      {isClosed && change.error && <span role="alert">{change.error.message}</span>}
      <Dialog open={isAsking} onClose={() => setIsAsking(false)} aria-labelledby={titleId} fullWidth maxWidth="xs">
        <Form onSubmit={() => change.mutate({ status: "dismissed", reason })}>
          <Column sx={{ p: 3 }}>
            <Typography id={titleId} variant="h2">
              Dismiss this finding
            </Typography>
            <Input
              label="Reason"
              help="Later tasks will not count it as a bug. You can reopen it."
              minRows={3}
              autoFocus
              value={reason}
              onChange={setReason}
              fault={change.error?.message}
            />
            <Row sx={{ justifyContent: "end" }}>
              <Button onClick={() => setIsAsking(false)}>Cancel</Button>
              <Button type="submit" variant="contained">
                Dismiss
              </Button>
            </Row>
          </Column>
        </Form>
      </Dialog>
    </>
  );
}
