import Alert from "@mui/material/Alert";
import Box from "@mui/material/Box";
import Button from "@mui/material/Button";
import IconButton from "@mui/material/IconButton";
import { useColorScheme } from "@mui/material/styles";
import { useMutation, useQuery } from "@tanstack/react-query";
import { Bug, LayoutDashboard, List, LogOut, Monitor, Moon, Plus, Settings, Sun } from "lucide-react";
import NextLink from "next/link";
import { useRouter } from "next/router";
import { useState, type ReactNode } from "react";
import { answer, api } from "@/api/client";
import { systemQuery } from "@/api/queries";
import { Row } from "@/ui/layout";
import { Brand } from "./Brand";
import { SignIn } from "./SignIn";

const SECTIONS = [
  { label: "Overview", icon: LayoutDashboard, paths: ["/"] },
  { label: "Tasks", icon: List, paths: ["/tasks", "/task"] },
  { label: "Findings", icon: Bug, paths: ["/findings", "/finding"] },
  { label: "Settings", icon: Settings, paths: ["/settings"] },
] as const;

const MODES = {
  system: { icon: Monitor, next: "light" },
  light: { icon: Sun, next: "dark" },
  dark: { icon: Moon, next: "system" },
} as const;

export function Shell({ children }: { children: ReactNode }) {
  const system = useQuery(systemQuery);
  // A query without data forgets its error while it asks again, and the form must not go away meanwhile.
  const [failure, setFailure] = useState(system.error);
  if (!system.isPending && failure !== system.error) setFailure(system.error);
  if (!system.isFetched) return null;
  if (failure?.status === 401) return <SignIn />;
  return (
    <>
      <Button href="#content" sx={{ position: "absolute", top: 8, left: 8, zIndex: 10, "&:not(:focus)": { top: -80 } }}>
        Skip to content
      </Button>
      <TopBar />
      <Box component="main" id="content" tabIndex={-1} sx={{ ...COLUMN, py: { xs: 2, md: 3 }, outline: 0 }}>
        {failure && (
          <Alert severity="warning" sx={{ mb: 2 }}>
            {failure.problem.message} Reconnecting; what is shown may be out of date.
          </Alert>
        )}
        {children}
      </Box>
    </>
  );
}

const COLUMN = { maxWidth: 1400, mx: "auto", px: { xs: 1.5, md: 3 } };

function TopBar() {
  const { pathname } = useRouter();
  const { mode = "system", setMode } = useColorScheme();
  const signOut = useMutation({
    mutationFn: () => answer(api.DELETE("/api/session")),
    onSuccess: () => location.assign("/"),
  });
  const { icon: ModeIcon, next } = MODES[mode];
  const modeLabel = `Theme: ${mode}. Switch to ${next}`;
  return (
    <Box component="header" sx={{ bgcolor: "background.paper", borderBottom: 1, borderColor: "divider" }}>
      <Row sx={{ ...COLUMN, py: 1, columnGap: 3 }}>
        <Brand />
        <Box
          component="nav"
          aria-label="Main"
          sx={{ display: "flex", gap: 0.5, order: { xs: 1, md: 0 }, width: { xs: "100%", md: "auto" } }}
        >
          {SECTIONS.map(({ label, icon: Icon, paths }) => (
            <Box
              key={label}
              component={NextLink}
              href={paths[0]}
              className="item"
              aria-current={paths.some((path) => path === pathname) ? "page" : undefined}
              sx={{ borderRadius: 1, fontWeight: 520, justifyContent: "center", px: { xs: 0.75, md: 1.5 }, gap: 0.75 }}
            >
              <Box component={Icon} className="muted" sx={{ "@media (width < 380px)": { display: "none" } }} />
              {label}
            </Box>
          ))}
        </Box>
        <Row sx={{ ml: "auto", gap: 0.5 }}>
          <IconButton aria-label={modeLabel} title={modeLabel} onClick={() => setMode(next)}>
            <ModeIcon />
          </IconButton>
          <IconButton aria-label="Sign out" title="Sign out" onClick={() => signOut.mutate()}>
            <LogOut />
          </IconButton>
          <Button component={NextLink} href="/new" variant="contained" startIcon={<Plus />} sx={{ ml: 1 }}>
            New task
          </Button>
        </Row>
      </Row>
    </Box>
  );
}
