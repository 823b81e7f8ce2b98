import { figure, type Panel } from './figures';

const COLUMNS = 2;
const MARGIN = 20;
const PANEL_WIDTH = 450;
const LABEL_WIDTH = 170;
const LONGEST_BAR = 215;
const ROW = 22;
const NOTE_CHAR_WIDTH = 6.5;

/** Bar charts side by side, each from zero on a linear scale. */
export function chartOf(panels: Panel[]): string {
  const panelHeight = (Math.max(...panels.map(({ bars }) => bars.length)) + 2) * ROW;
  const width = COLUMNS * PANEL_WIDTH + MARGIN;
  const height = Math.ceil(panels.length / COLUMNS) * panelHeight + MARGIN;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" font-family="Helvetica, Arial, sans-serif" font-size="12" fill="#1f2328">`,
    '<title>durable-claude beside its peers</title>',
    '<rect width="100%" height="100%" fill="#fff"/>',
    ...panels.flatMap((panel, index) => [
      `<g transform="translate(${MARGIN + (index % COLUMNS) * PANEL_WIDTH} ${MARGIN + Math.floor(index / COLUMNS) * panelHeight})">`,
      ...drawPanel(panel),
      '</g>',
    ]),
    '</svg>\n',
  ].join('\n');
}

function drawPanel({ title, bars }: Panel): string[] {
  const largest = Math.max(...bars.map(({ value }) => value));
  return [
    `<text y="10" font-size="13" font-weight="bold">${title}</text>`,
    ...bars.flatMap(({ label, value, isOurs, note = '' }, index) => {
      const top = (index + 1) * ROW;
      const length = Math.max(1, Math.round((LONGEST_BAR * value) / largest));
      const [paint, ink] = isOurs ? ['#0969da', '#fff'] : ['#c4cbd3', '#1f2328'];
      const noteFits = length > note.length * NOTE_CHAR_WIDTH;
      return [
        `<text x="${LABEL_WIDTH - 8}" y="${top + 12}" text-anchor="end">${label}</text>`,
        `<rect x="${LABEL_WIDTH}" y="${top}" width="${length}" height="16" fill="${paint}"/>`,
        ...(note && noteFits ? [`<text x="${LABEL_WIDTH + 5}" y="${top + 12}" fill="${ink}">${note}</text>`] : []),
        `<text x="${LABEL_WIDTH + length + 5}" y="${top + 12}">${figure(value)}${noteFits ? '' : `, ${note}`}</text>`,
      ];
    }),
  ];
}
