import Box from "@mui/material/Box";
import { useEffect, useEffectEvent, useLayoutEffect, useRef, useState, type ReactNode } from "react";
import { flushSync } from "react-dom";

export const TALL = "max(420px, 100vh - 300px)";
const ROW = 20; // as in styles.css
const SPARE_ROWS = 15;
// Browsers cap an element's height. Beyond this, a pixel of the scroll bar stands for several of text.
const MAX_HEIGHT = 15_000_000;

interface Props {
  label: string;
  count: number;
  /** Lines count from 1. */
  row: (line: number) => ReactNode;
  gutterDigits?: number;
  maxHeight?: string;
  /** Brought to the middle whenever it changes. */
  focusLine?: number;
  /** Keeps the last line in view. */
  following?: boolean;
  onFollowingChange?: (following: boolean) => void;
  onRange?: (first: number, last: number) => void;
}

/** Renders only the lines in view, however many there are. */
export function LineWindow(props: Props) {
  const { label, count, row, focusLine, following, maxHeight = TALL, gutterDigits = String(count).length } = props;
  const frame = useRef<HTMLDivElement>(null);
  const [view, setView] = useState({ top: 0, height: 0 });
  const height = Math.min(count * ROW, MAX_HEIGHT);
  const scaleFor = (seen: number) => (count * ROW > height ? (count * ROW - seen) / (height - seen) : 1);
  const offset = view.top * scaleFor(view.height);
  const first = Math.max(1, Math.floor(offset / ROW) + 1 - SPARE_ROWS);
  const last = Math.min(count, Math.ceil((offset + view.height) / ROW) + SPARE_ROWS);

  const measure = (element: Element) => setView({ top: element.scrollTop, height: element.clientHeight });

  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => entry && measure(entry.target));
    if (frame.current) observer.observe(frame.current);
    return () => observer.disconnect();
  }, []);

  const centre = useEffectEvent((element: Element, line: number) => {
    const scale = scaleFor(element.clientHeight);
    const fromTop = (line - 1) * ROW - element.scrollTop * scale;
    const isInView = fromTop >= 0 && fromTop + ROW <= element.clientHeight;
    if (!isInView) element.scrollTop = ((line - 0.5) * ROW - element.clientHeight / 2) / scale;
  });
  useLayoutEffect(() => {
    if (frame.current && focusLine) centre(frame.current, focusLine);
  }, [focusLine]);

  useLayoutEffect(() => {
    if (frame.current && following) frame.current.scrollTop = frame.current.scrollHeight;
  }, [following, count, view.height]);

  const tellRange = useEffectEvent(() => props.onRange?.(first, last));
  useEffect(() => tellRange(), [first, last]);

  function onScroll({ currentTarget: element }: { currentTarget: Element }) {
    const isAtEnd = element.scrollTop + element.clientHeight >= element.scrollHeight - ROW / 2;
    if (isAtEnd || element.scrollTop < view.top) props.onFollowingChange?.(isAtEnd);
    flushSync(() => measure(element)); // before this frame is painted, or it would show blank rows
  }

  return (
    <Box
      ref={frame}
      role="group"
      aria-label={label}
      tabIndex={0}
      className="mono"
      onScroll={onScroll}
      sx={{ maxHeight, overflow: "auto", overflowAnchor: "none", "--gutter": `${gutterDigits}ch` }}
    >
      <div style={{ height, overflowY: "clip", width: "max-content", minWidth: "100%" }}>
        <div style={{ transform: `translateY(${view.top - offset + (first - 1) * ROW}px)` }}>
          {Array.from({ length: Math.max(0, last - first + 1) }, (_, index) => row(first + index))}
        </div>
      </div>
    </Box>
  );
}

interface LineProps {
  number: number;
  gutter?: string;
  className?: string;
  isCurrent?: boolean;
  onSelect?: (line: number) => void;
  children: ReactNode;
}

export function Line({ number, gutter, className = "", isCurrent, onSelect, children }: LineProps) {
  return (
    <div className={`row ${className}`} data-line={number} aria-current={isCurrent ? "location" : undefined}>
      <span className="gutter" style={onSelect && { cursor: "pointer" }} onClick={() => onSelect?.(number)}>
        {gutter ?? number}
      </span>
      {children}
    </div>
  );
}
