import Button from "@mui/material/Button";
import Chip from "@mui/material/Chip";
import { ChevronLeft, ChevronRight } from "lucide-react";
import { useEffect, useEffectEvent, useState } from "react";
import { oneOf, useAddress } from "@/shell/address";
import { Choice, SearchInput } from "@/ui/forms";
import { Row } from "@/ui/layout";

const TYPING_MS = 200;

interface Props {
  searchLabel: string;
  /** By the name of their parameter. The first choice is the default. */
  selects: Record<string, Record<string, string>>;
}

export function Filters({ searchLabel, selects }: Props) {
  const address = useAddress();
  const { search = "", repository } = address.query;
  const [typed, setTyped] = useState({ text: search, sent: search, search });
  // The address can also change by itself, as with the back button.
  if (typed.search !== search)
    setTyped({ ...typed, search, text: search === typed.sent ? typed.text : search, sent: search });

  const send = useEffectEvent(() => {
    if (typed.text === search) return;
    setTyped({ ...typed, sent: typed.text });
    address.replace({ search: typed.text, pages: null });
  });
  useEffect(() => {
    const timer = setTimeout(() => send(), TYPING_MS);
    return () => clearTimeout(timer);
  }, [typed.text]);

  return (
    <Row role="search">
      <SearchInput
        label={searchLabel}
        value={typed.text}
        onChange={(text) => setTyped({ ...typed, text })}
        width={366}
      />
      {Object.entries(selects).map(([name, choices]) => (
        <Choice
          key={name}
          label={`Filter by ${name}`}
          choices={choices}
          value={oneOf(choices, address.query[name]) ?? ""}
          onChange={(value) => address.push({ [name]: value, pages: null })}
        />
      ))}
      {repository && <Chip label={repository} onDelete={() => address.push({ repository: null, pages: null })} />}
    </Row>
  );
}

/** A cursor only leads onwards, so the address keeps those of all the pages passed. */
export const useCursors = () => useAddress().query.pages?.split(".") ?? [];

export function Pager({ next }: { next: string | null | undefined }) {
  const address = useAddress();
  const cursors = useCursors();
  const go = (pages: unknown[]) => address.push({ pages: pages.join(".") });
  if (!next && !cursors.length) return null;
  return (
    <Row sx={{ justifyContent: "end" }}>
      <span className="muted">Page {cursors.length + 1}</span>
      <Button startIcon={<ChevronLeft />} disabled={!cursors.length} onClick={() => go(cursors.slice(0, -1))}>
        Newer
      </Button>
      <Button endIcon={<ChevronRight />} disabled={!next} onClick={() => go([...cursors, next])}>
        Older
      </Button>
    </Row>
  );
}
