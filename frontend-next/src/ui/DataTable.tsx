import Box from "@mui/material/Box";
import Button from "@mui/material/Button";
import Table from "@mui/material/Table";
import TableBody from "@mui/material/TableBody";
import TableCell from "@mui/material/TableCell";
import TableHead from "@mui/material/TableHead";
import TableRow from "@mui/material/TableRow";
import { useState, type ReactNode } from "react";
import { whole } from "@/text/format";
import { Scroller } from "./layout";

export interface TableColumn<T> {
  title: string;
  cell: (row: T) => ReactNode;
  /** As narrow as its content, on one line. */
  tight?: boolean;
  numeric?: boolean;
  /** Left out on a phone. */
  extra?: boolean;
}

interface Props<T> {
  label: string;
  rows: T[];
  columns: TableColumn<T>[];
  isSelected?: (row: T) => boolean;
  /** How many rows to show at first, and to add at each request. */
  step?: number;
}

export function DataTable<T>({ label, rows, columns, isSelected, step = 100 }: Props<T>) {
  const [shown, setShown] = useState(step);
  const styles = columns.map(({ tight, numeric, extra }) => ({
    ...(tight || numeric ? { width: "1%", whiteSpace: "nowrap" } : { overflowWrap: "anywhere", minWidth: 130 }),
    ...(numeric ? { textAlign: "right", fontVariantNumeric: "tabular-nums" } : {}),
    display: { xs: extra ? "none" : "table-cell", md: "table-cell" },
    px: { xs: 1.25, md: 2 },
  }));
  return (
    <>
      <Scroller label={label}>
        <Table size="small" aria-label={label}>
          <TableHead>
            <TableRow>
              {columns.map((column, index) => (
                <TableCell key={column.title} sx={styles[index]}>
                  {column.title}
                </TableCell>
              ))}
            </TableRow>
          </TableHead>
          <TableBody>
            {rows.slice(0, shown).map((row, position) => (
              <TableRow key={position} selected={isSelected?.(row)}>
                {columns.map((column, index) => (
                  <TableCell key={column.title} sx={styles[index]}>
                    {column.cell(row)}
                  </TableCell>
                ))}
              </TableRow>
            ))}
          </TableBody>
        </Table>
      </Scroller>
      {rows.length > shown && (
        <Box sx={{ p: 1, textAlign: "center", borderTop: 1, borderColor: "divider" }}>
          <Button variant="text" onClick={() => setShown(shown + Math.max(step, 100))}>
            Show more ({whole(rows.length - shown)} left)
          </Button>
        </Box>
      )}
    </>
  );
}
