import "@fontsource-variable/inter";
import "@fontsource-variable/jetbrains-mono";
import "@/shell/styles.css";
import CssBaseline from "@mui/material/CssBaseline";
import { ThemeProvider } from "@mui/material/styles";
import { QueryClient, QueryClientProvider } from "@tanstack/react-query";
import type { AppProps } from "next/app";
import Head from "next/head";
import { useSyncExternalStore } from "react";
import { Crashed } from "@/shell/Crashed";
import { Shell } from "@/shell/Shell";
import { theme } from "@/shell/theme";

const client = new QueryClient({
  defaultOptions: {
    // The server is often on this very machine, so being offline means nothing.
    queries: {
      networkMode: "always",
      retry: (failures, error) => error.mayPass && failures < 2,
      refetchInterval: ({ state }) => (state.error?.mayPass ? 5000 : false),
    },
    mutations: { networkMode: "always" },
  },
});

const never = () => () => undefined;

export default function App({ Component, router }: AppProps) {
  // The export holds no rendered page: MUI would put its styles inline, which the content policy forbids.
  const isInBrowser = useSyncExternalStore(
    never,
    () => true,
    () => false,
  );
  return (
    <>
      <Head>
        <title>Harrow</title>
        <meta name="viewport" content="width=device-width, initial-scale=1" />
      </Head>
      {isInBrowser && router.isReady && (
        <QueryClientProvider client={client}>
          <ThemeProvider theme={theme} noSsr>
            <CssBaseline enableColorScheme />
            <Shell>
              <Crashed address={router.asPath}>
                <Component />
              </Crashed>
            </Shell>
          </ThemeProvider>
        </QueryClientProvider>
      )}
    </>
  );
}
