// The README's chart: each engine's speed on one thread, with onnxruntime-web's as 1.

import { type Row, speedUp } from './results.ts';
import { LITERT, NETKILN, ORT } from './suites.ts';

const SERIES = [
  { label: NETKILN, colour: '#d9541e' },
  { label: LITERT, colour: '#5b8db8' },
  { label: ORT, colour: '#b4b9c0' },
];
const WIDTH = 840;
const HEIGHT = 340;
const MARGIN = 24;
const BASELINE = 300;
const TALLEST = 205;
const BAR = 27;

function text(x: number, y: number, content: string, attributes = 'text-anchor="middle"'): string {
  return `<text x="${x}" y="${y.toFixed(1)}" ${attributes}>${content}</text>`;
}

function legend(): string[] {
  return SERIES.flatMap(({ label, colour }, k) => {
    const x = MARGIN + 90 * k;
    return [
      `<rect x="${x}" y="48" width="11" height="11" rx="2" fill="${colour}"/>`,
      text(x + 16, 58, label, 'font-size="12"'),
    ];
  });
}

function group(row: Row, centre: number, unit: number): string[] {
  const bars = SERIES.flatMap((series) => {
    const speed = speedUp(row, series.label, ORT);
    return speed === undefined ? [] : [{ ...series, speed }];
  });
  const shapes = bars.flatMap(({ label, colour, speed }, k) => {
    const x = centre + BAR * (k - bars.length / 2);
    const height = Math.round(speed * unit);
    const weight = label === NETKILN ? 'font-weight="700" font-size="13"' : 'fill="#59636e"';
    return [
      `<rect x="${x + 1}" y="${BASELINE - height}" width="${BAR - 2}" height="${height}" rx="2" fill="${colour}"/>`,
      text(x + BAR / 2, BASELINE - height - 5, speed.toFixed(1), `text-anchor="middle" ${weight}`),
    ];
  });
  return [...shapes, text(centre, BASELINE + 18, row.network)];
}

export function chart(rows: readonly Row[]): string {
  const title = `Speed in WebAssembly on one thread, as a multiple of ${ORT}’s`;
  const fastest = Math.max(...rows.flatMap((row) => SERIES.map(({ label }) => speedUp(row, label, ORT) ?? 1)));
  const pitch = Math.floor((WIDTH - 2 * MARGIN) / rows.length);
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${HEIGHT}" width="${WIDTH}" role="img"`,
    '  font-family="system-ui, sans-serif" font-size="10.5" fill="#1f2328">',
    `<title>${title}</title>`,
    `<rect width="${WIDTH}" height="${HEIGHT}" rx="10" fill="#fff"/>`,
    text(MARGIN, 34, title, 'font-size="16" font-weight="600"'),
    ...legend(),
    ...rows.flatMap((row, k) => group(row, MARGIN + pitch * (k + 0.5), TALLEST / fastest)),
    `<path d="M${MARGIN} ${BASELINE}H${WIDTH - MARGIN}" stroke="#d1d9e0"/>`,
    '</svg>\n',
  ].join('\n');
}
