import { styled } from "@mui/material/styles";
import ReactMarkdown, { type Components } from "react-markdown";
import remarkGfm from "remark-gfm";
import { Block } from "@/ui/text";

const MAX_CHARACTERS = 300_000; // parsing more would stall the page

const Article = styled("div")({
  overflowWrap: "break-word",
  "& > :first-of-type": { marginTop: 0 },
  "& h3": { fontSize: "0.875rem", margin: "20px 0 8px" },
  "& pre": { whiteSpace: "pre-wrap" },
  "& table": { borderCollapse: "collapse", width: "100%", minWidth: 720 },
  "& th, & td": {
    textAlign: "left",
    verticalAlign: "top",
    padding: "6px 16px 6px 0",
    borderBottom: "1px solid var(--border)",
  },
  "& th": { color: "var(--muted)", fontSize: "0.75rem", fontWeight: 500 },
  "& td:first-of-type code": { overflowWrap: "normal" },
});

/** A document may quote a repository, so its HTML stays text, and its links and images lead nowhere. */
const COMPONENTS: Components = {
  a: ({ children }) => children,
  img: ({ alt }) => alt,
  h1: () => null, // the panel has the title
  h2: ({ children }) => <h3>{children}</h3>,
  table: ({ children }) => (
    <div role="group" aria-label="Table" tabIndex={0} style={{ overflowX: "auto" }}>
      <table>{children}</table>
    </div>
  ),
};

export function Markdown({ text }: { text: string }) {
  if (text.length > MAX_CHARACTERS) return <Block>{text}</Block>;
  return (
    <Article>
      <ReactMarkdown remarkPlugins={[remarkGfm]} components={COMPONENTS}>
        {text}
      </ReactMarkdown>
    </Article>
  );
}
