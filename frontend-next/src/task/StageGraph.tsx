import { styled } from "@mui/material/styles";
import NextLink from "next/link";
import { useId } from "react";
import { stageKey, type Job, type Stage } from "@/api/client";
import { taskHref } from "@/shell/address";
import { STATUSES, StatusIcon } from "@/ui/badges";
import { Scroller } from "@/ui/layout";

type Cell = [column: number, row: number];

export interface Graph {
  cells: Record<string, Cell>;
  /** Each is stages in order, apart by spaces. An arrow goes straight, or sideways and then up or down. */
  paths: string[];
  loops?: { label: string; from: Cell; to: Cell }[];
}

export const chain = (...stages: string[]): Graph => ({
  cells: Object.fromEntries(stages.map((stage, column) => [stage, [column, 0]])),
  paths: [stages.join(" ")],
});

const [WIDTH, HEIGHT, ACROSS, DOWN, MARGIN] = [168, 30, 188, 52, 16];

const centre = ([column, row]: Cell) =>
  [MARGIN + column * ACROSS + WIDTH / 2, MARGIN + row * DOWN + HEIGHT / 2] as const;

function arrow(from: Cell, to: Cell) {
  const [[x1, y1], [x2, y2]] = [centre(from), centre(to)];
  const [right, down] = [Math.sign(x2 - x1), Math.sign(y2 - y1)];
  const end = y2 - down * (HEIGHT / 2 + 2);
  if (!right) return `M${x1} ${y1 + (down * HEIGHT) / 2}V${end}`;
  const start = `M${x1 + (right * WIDTH) / 2} ${y1}`;
  return down
    ? `${start}H${x2 - right * 8}q${right * 8} 0 ${right * 8} ${down * 8}V${end}`
    : `${start}H${x2 - right * (WIDTH / 2 + 2)}`;
}

const Picture = styled("div")({
  position: "relative",
  margin: "0 auto",
  "&[data-labelled=true]": { marginBlock: 16 },
  "@media (width < 1380px)": { "&[data-wide=true]": { zoom: 0.88 } },
  "@media (width < 1240px)": { "&[data-wide=true]": { zoom: 0.8 } },
});

const Node = styled("div")({
  position: "absolute",
  width: WIDTH,
  height: HEIGHT,
  border: "1px dashed var(--mui-palette-action-disabled)",
  borderRadius: 6,
  background: "var(--paper)",
  color: "var(--muted)",
  fontSize: "0.75rem",
  "& > *": { height: "100%", display: "flex", alignItems: "center", gap: 4, padding: "0 6px", borderRadius: 5 },
  "&[data-status]": { borderStyle: "solid", color: "var(--mui-palette-text-primary)" },
  "&[data-status=running]": {
    borderColor: "var(--accent)",
    boxShadow: "0 0 0 3px color-mix(in srgb, var(--accent) 20%, transparent)",
  },
  "&[data-status=error]": { borderColor: "var(--bad)" },
});

export function StageGraph({ job, graph }: { job: Job; graph: Graph }) {
  const tip = useId();
  const cells = { ...graph.cells };
  // Stages that the picture has no place for, such as `ask`, get a row of their own.
  const spare = Math.max(-1, ...Object.values(cells).map(([, row]) => row)) + 1;
  const others = [...new Set(job.stages.map(({ stage }) => stage))].filter((stage) => !(stage in cells));
  others.forEach((stage, column) => (cells[stage] = [column, spare]));
  const extent = (axis: 0 | 1) => Math.max(0, ...Object.values(cells).map((cell) => cell[axis]));
  const size = { width: 2 * MARGIN + extent(0) * ACROSS + WIDTH, height: 2 * MARGIN + extent(1) * DOWN + HEIGHT };
  const arrows = graph.paths.flatMap((path) => {
    const steps = path.split(" ").map((stage) => cells[stage] ?? ([0, 0] as Cell));
    return steps.slice(1).map((to, index) => arrow(steps[index] ?? to, to));
  });
  return (
    <Scroller label="Stage graph" current={job.stage ?? undefined}>
      <Picture style={size} data-wide={extent(0) > 4} data-labelled={Boolean(graph.loops)}>
        <svg {...size} style={{ position: "absolute", overflow: "visible" }} aria-hidden>
          <marker id={tip} viewBox="0 0 6 6" refX={5} refY={3} markerWidth={6} markerHeight={6} orient="auto">
            <path d="M0 0 6 3 0 6z" fill="var(--muted)" />
          </marker>
          {graph.loops?.map((loop) => (
            <Loop key={loop.label} {...loop} />
          ))}
          {arrows.map((path) => (
            <path
              key={path}
              d={path}
              fill="none"
              stroke="var(--mui-palette-text-disabled)"
              markerEnd={`url(#${tip})`}
            />
          ))}
        </svg>
        {Object.entries(cells).map(([name, cell]) => (
          <StageNode
            key={name}
            jobId={job.job_id}
            name={name}
            cell={cell}
            tries={job.stages.filter(({ stage }) => stage === name)}
          />
        ))}
      </Picture>
    </Scroller>
  );
}

/** Its name goes on the side that faces away from the main row. */
function Loop({ label, from, to }: NonNullable<Graph["loops"]>[number]) {
  const [[left, top], [right, bottom]] = [centre(from), centre(to)];
  const isAbove = from[1] === 0;
  const [x, y] = [left - WIDTH / 2 - 8, top - HEIGHT / 2 - (isAbove ? 24 : 6)];
  const [width, height] = [right - left + WIDTH + 16, bottom - top + HEIGHT + 30];
  return (
    <>
      <rect {...{ x, y, width, height }} rx={9} fill="var(--mui-palette-background-default)" />
      <text x={x + 10} y={isAbove ? y + 16 : y + height - 8} fontSize={11} fill="var(--muted)">
        {label}
      </text>
    </>
  );
}

function StageNode({ jobId, name, cell, tries }: { jobId: string; name: string; cell: Cell; tries: Stage[] }) {
  const latest = tries.find(({ status }) => status === "running") ?? tries.at(-1);
  const [x, y] = centre(cell);
  const attempts = new Set(tries.map(({ attempt }) => attempt)).size;
  return (
    <Node
      data-stage={name}
      data-status={latest?.status}
      aria-current={latest?.status === "running" ? "step" : undefined}
      style={{ left: x - WIDTH / 2, top: y - HEIGHT / 2 }}
    >
      {latest ? (
        <NextLink
          className="item"
          href={taskHref(jobId, { tab: "logs", stage: stageKey(latest) })}
          title={`${name}: ${STATUSES[latest.status].label.toLowerCase()}. Open its log`}
        >
          <StatusIcon status={latest.status} />
          <span className="clipped">{name}</span>
          {attempts > 1 && <span className="muted">×{attempts}</span>}
        </NextLink>
      ) : (
        <span>{name}</span>
      )}
    </Node>
  );
}
