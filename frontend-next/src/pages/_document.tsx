import { Head, Html, Main, NextScript } from "next/document";

export default function Document() {
  return (
    <Html lang="en">
      <Head>
        <meta name="color-scheme" content="light dark" />
        <link rel="icon" href="/icon.svg" />
      </Head>
      <body>
        <noscript>Harrow&apos;s dashboard needs JavaScript.</noscript>
        <Main />
        <NextScript />
      </body>
    </Html>
  );
}
