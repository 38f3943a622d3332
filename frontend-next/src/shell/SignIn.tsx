import Alert from "@mui/material/Alert";
import Box from "@mui/material/Box";
import Button from "@mui/material/Button";
import Paper from "@mui/material/Paper";
import Typography from "@mui/material/Typography";
import { useMutation, useQueryClient } from "@tanstack/react-query";
import { useState } from "react";
import { answer, api } from "@/api/client";
import { Form, Input } from "@/ui/forms";
import { Column, Title } from "@/ui/layout";
import { Prose } from "@/ui/text";
import { useAddress } from "./address";
import { Brand } from "./Brand";

/** It stands in for whichever page was asked for, so a shared link still leads there afterwards. */
export function SignIn() {
  const client = useQueryClient();
  const address = useAddress();
  const [token, setToken] = useState("");
  const signIn = useMutation({
    mutationFn: () => {
      // A header holds bytes, and the server compares them with the token's UTF-8.
      const headers = { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(token.trim()))}` };
      return answer(api.POST("/api/session", { headers }));
    },
    onSuccess: () => {
      address.replace({ link: null });
      return client.resetQueries();
    },
  });
  return (
    <Box component="main" sx={{ minHeight: "90vh", display: "grid", placeItems: "center", p: 2 }}>
      <Title>Sign in</Title>
      <Paper sx={{ p: 4, width: "100%", maxWidth: 400 }}>
        <Form onSubmit={() => signIn.mutate()}>
          <Column>
            <Brand />
            <Typography variant="h1">Sign in</Typography>
            {address.query.link === "expired" && <Alert severity="warning">That sign-in link has expired.</Alert>}
            <Typography className="muted">
              <Prose text="Open the link that `harrow serve` printed, or paste the API token. It is `HARROW_TOKEN`, or else in the file `token` in Harrow's home folder." />
            </Typography>
            <Input
              label="API token"
              type="password"
              autoComplete="current-password"
              autoFocus
              value={token}
              onChange={setToken}
              fault={signIn.error?.status === 401 ? "That is not this server's token." : signIn.error?.message}
            />
            <Button type="submit" variant="contained" size="medium" loading={signIn.isPending}>
              Sign in
            </Button>
          </Column>
        </Form>
      </Paper>
    </Box>
  );
}
