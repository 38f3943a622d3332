import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { Form, SearchInput } from "@/ui/forms";
import { Row } from "@/ui/layout";

interface Props {
  line: number | undefined;
  /** The first line from `first` on that holds the text. */
  find: (text: string, first: number) => Promise<number | null> | number | null;
  onFound: (line: number) => void;
}

/** The browser's own search sees only the lines that are rendered. Enter goes to the next match, and `:42` to a line. */
export function FindBox({ line = 0, find, onFound }: Props) {
  const [text, setText] = useState("");
  const search = useMutation({
    mutationFn: async () =>
      /^:\d+$/.test(text) ? Number(text.slice(1)) : ((await find(text, line + 1)) ?? (await find(text, 1))),
    onSuccess: (found) => {
      if (found) onFound(found);
    },
  });
  function change(typed: string) {
    setText(typed);
    search.reset();
  }
  return (
    <Form onSubmit={() => text && search.mutate()}>
      <Row>
        <span role="status" className="muted">
          {search.data === null ? "No match" : search.error?.message}
        </span>
        <SearchInput label="Find text or :line" value={text} onChange={change} width={180} />
      </Row>
    </Form>
  );
}
