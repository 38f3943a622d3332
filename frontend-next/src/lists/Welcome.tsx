import Button from "@mui/material/Button";
import Typography from "@mui/material/Typography";
import NextLink from "next/link";
import { Column, Columns, Panel, Row } from "@/ui/layout";
import { Block } from "@/ui/text";

export const Welcome = () => (
  <Panel title="Start your first task" padded>
    <Typography sx={{ maxWidth: 720 }}>
      Give Harrow a C or C++ repository. It builds the library, writes the harnesses, fuzzes them, and reports the bugs
      that it can reproduce. It needs no harness and no model.
    </Typography>
    <Columns>
      <Column sx={{ gap: 1 }}>
        <Typography variant="h3">From a git URL or an archive</Typography>
        <Row>
          <Button component={NextLink} href="/new" variant="contained" size="medium">
            Fuzz a repository
          </Button>
        </Row>
      </Column>
      <Column sx={{ gap: 1 }}>
        <Typography variant="h3">From a folder on your machine</Typography>
        <Block>{`harrow fuzz path/to/library --server ${location.origin}`}</Block>
      </Column>
    </Columns>
  </Panel>
);
