import { LineChart } from "@mui/x-charts/LineChart";
import type { Sample } from "@/api/events";
import { duration } from "@/text/durations";
import { compact, whole } from "@/text/format";
import { Columns, Panel, Row } from "@/ui/layout";

interface Series {
  label: string;
  color: string;
  value: (sample: Sample) => number | null;
}

const COVERAGE: Series[] = [
  {
    label: "Branches covered",
    color: "var(--good)",
    value: (sample) => (sample.branches_total ? sample.branches_covered : null),
  },
  { label: "Edges seen by the fuzzer", color: "var(--muted)", value: (sample) => sample.edges },
];
const SPEED: Series[] = [
  { label: "Executions per second", color: "var(--accent)", value: (sample) => sample.executions_per_second },
];

const TICK_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 43_200, 86_400];

export const Charts = ({ samples }: { samples: Sample[] }) => (
  <Columns>
    <Chart
      title="Coverage"
      samples={samples}
      series={COVERAGE.filter(({ value }) => samples.some((sample) => value(sample) !== null))}
    />
    <Chart title="Speed" samples={samples} series={SPEED} />
  </Columns>
);

function Chart({ title, samples, series }: { title: string; samples: Sample[]; series: Series[] }) {
  const times = samples.map((sample) => sample.elapsed_seconds);
  const end = times.at(-1) ?? 0;
  const step = TICK_SECONDS.find((seconds) => end / seconds < 6) ?? 86_400 * Math.ceil(end / 86_400 / 6);
  const tickInterval = Array.from({ length: Math.floor(end / step) + 1 }, (_, index) => index * step);
  const legend = series.map(({ label, color }) => (
    <Row key={label} sx={{ gap: 0.75, mr: 0.5 }}>
      <span style={{ width: 10, height: 2, background: color }} />
      {label}
    </Row>
  ));
  return (
    <Panel title={title} note={legend}>
      <div data-samples={samples.length}>
        <LineChart
          height={180}
          margin={{ top: 14, right: 24, bottom: 6, left: 0 }}
          xAxis={[
            {
              data: times,
              min: 0,
              max: end,
              tickInterval,
              valueFormatter: duration,
              disableTicks: true,
              disableLine: true,
            },
          ]}
          yAxis={[{ min: 0, width: 58, tickNumber: 4, valueFormatter: compact, disableTicks: true, disableLine: true }]}
          series={series.map(({ label, color, value }) => ({
            label,
            color,
            data: samples.map(value),
            curve: "stepAfter",
            showMark: false,
            valueFormatter: (figure: number | null) => (figure === null ? "not measured" : whole(figure)),
          }))}
          grid={{ horizontal: true }}
          hideLegend
          skipAnimation
          sx={{
            "& .MuiChartsAxis-tickLabel": { fill: "var(--muted) !important" },
            "& .MuiLineChart-line": { strokeWidth: 1.5 },
          }}
        />
      </div>
    </Panel>
  );
}
