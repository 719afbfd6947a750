// The selected bead's traces and Allan deviation.
import {call, colour, element, poll} from './api.js';
import {run} from './run.js';
import {drawnFor} from './views.js';

const AXES = ['x', 'y', 'z'];
// The columns of the trace route.
const FRAME = 0, TIME = 1, UM = 2, SIGMA = 5, ANGLE = 8, SIGMA_ANGLE = 9, COLUMNS = 10;
/** Each plot in time: its name, the columns of its value and its error, and what those are divided by. */
const TRACES =
    [...AXES.map((axis, i) => [axis, UM + i, SIGMA + i, 1]), ['angle', ANGLE, SIGMA_ANGLE, 2 * Math.PI]];
const LONGEST_S = 60;
const BINS = 200;

/** One bead's rows, in the blocks in which they came. */
let trace = {bead: null, blocks: []};
let plots = null;

const spanSeconds = () => Number(element('span').value);
const lastOf = (block, column) => block[block.length - COLUMNS + column];

export function makePlot(id, options) {
  const plot = new Dygraph(element(id),
                           [[1, ...options.labels.slice(1).map(() => options.customBars ? [1, 1, 1] : 1)]], {
                             legend: 'never',
                             interactionModel: {},
                             highlightCircleSize: 0,
                             axisLineColor: colour('line'),
                             gridLineColor: colour('line'),
                             axisLabelFontSize: 11,
                             rightGap: 10,
                             ...options,
                           });
  new ResizeObserver(() => plot.resize()).observe(element(id));
  return plot;
}

const short = value => String(Number(value.toPrecision(7)));

export const shortAxes = (x, y) => ({
  x: {axisLabelFormatter: short, ...x},
  y: {axisLabelFormatter: short, axisLabelWidth: 46, pixelsPerLabel: 18, ...y}
});

function makePlots() {
  const made = TRACES.map(
      ([axis]) => makePlot(`${axis}-plot`, {
        labels: ['s', axis],
        customBars: true,
        fillAlpha: 0.35,
        color: colour(axis),
        axes: shortAxes({drawAxis: axis === 'z', axisLabelFormatter: seconds => `${short(seconds)}\u00a0s`}),
      }));
  const decades = (lowest, highest) => {
    const first = Math.ceil(Math.log10(lowest) - 1e-9);
    return Array.from({length: Math.log10(highest) + 1e-9 - first + 1},
                      (_, i) => ({v: 10 ** (first + i), label: short(10 ** (first + i))}));
  };
  const logarithmic = {logscale: true, ticker: decades};
  made.push(makePlot('allan-plot', {
    labels: ['s', ...AXES],
    colors: AXES.map(colour),
    drawPoints: true,
    axes: shortAxes(logarithmic, logarithmic)
  }));
  return made;
}

/** Keeps the lowest and the highest position of each short while, so that no step or spike is hidden. */
function pointsOf([, column, sigmaColumn, unit], now) {
  const span = spanSeconds();
  const points = [];
  let bin = NaN, low = null, high = null, gap = false;
  const close = () => {
    for (const [time, um, sigma] of low ? [low, high].sort((a, b) => a[0] - b[0]) : [])
      points.push([time - now, [um - sigma, um, um + sigma]]);
    if (gap) points.push([(bin + 1) * span / BINS - now, [NaN, NaN, NaN]]);
    [low, high, gap] = [null, null, false];
  };
  for (const block of trace.blocks.filter(block => lastOf(block, TIME) > now - span)) {
    for (let row = 0; row < block.length; row += COLUMNS) {
      const time = block[row + TIME], um = block[row + column] / unit;
      if (time < now - span) continue;
      const own = Math.floor(time * BINS / span);
      if (own !== bin) close();
      bin = own;
      gap ||= Number.isNaN(um);
      if (um < (low?.[1] ?? Infinity)) low = [time, um, block[row + sigmaColumn] / unit];
      if (um > (high?.[1] ?? -Infinity)) high = [time, um, block[row + sigmaColumn] / unit];
    }
  }
  close();
  return points;
}

async function updateTraces() {
  if (!run.live || element('details').hidden) return;
  plots ??= makePlots();
  const newest = trace.blocks.at(-1);
  if (trace.bead !== run.selected) forgetTraces();
  const own = trace;
  const first = own.blocks.length > 0 ? lastOf(newest, FRAME) + 1 : 0;
  const {values} = await call('GET', `trace/${own.bead}?angle=1&first_frame=${first}`);
  if (own !== trace || values.length === 0) return;
  const now = lastOf(values, TIME);
  trace.blocks = [...trace.blocks, values].filter(block => lastOf(block, TIME) > now - LONGEST_S);
  TRACES.forEach((each, i) => element(`${each[0]}-plot`).offsetParent &&
                     plots[i].updateOptions({file: pointsOf(each, now), dateWindow: [-spanSeconds(), 0]}));
  drawnFor(own.bead, ...TRACES.map(([name]) => `${name}-plot`));
}

function firstFrameShown() {
  const start = lastOf(trace.blocks.at(-1), TIME) - spanSeconds();
  const block = trace.blocks.find(block => lastOf(block, TIME) > start);
  let row = 0;
  while (block[row + TIME] <= start) row += COLUMNS;
  return block[row + FRAME];
}

async function updateAllan() {
  if (!run.live || trace.blocks.length === 0) return;
  const {bead} = trace;
  const {allan} = await call('GET', `allan/${bead}?first_frame=${firstFrameShown()}`);
  const file = allan.map(point => [point.tau_s, ...AXES.map(axis => 1e3 * point[`${axis}_um`] || null)]);
  const nm = file.flatMap(row => row.slice(1)).filter(Boolean);
  const valueRange = [
    10 ** Math.floor(Math.log10(Math.min(...nm, 100))), 1.2 * 10 ** Math.ceil(Math.log10(Math.max(...nm, 1)))
  ];
  plots.at(-1).updateOptions(
      {file: file.length > 1 ? file : [[0.01, null, null, null], [1, null, null, null]], valueRange});
  drawnFor(bead, 'allan-plot');
}

/** Some thousand pairs of the selected bead's x and y, from the stretch that is shown. */
export function recentPlaces() {
  const MOST = 4000;
  if (trace.bead !== run.selected || trace.blocks.length === 0) return [];
  const start = lastOf(trace.blocks.at(-1), TIME) - spanSeconds();
  const blocks = trace.blocks.filter(block => lastOf(block, TIME) > start);
  const stride = COLUMNS * Math.ceil(blocks.reduce((sum, block) => sum + block.length, 0) / COLUMNS / MOST);
  const places = [];
  for (const block of blocks) {
    for (let row = 0; row < block.length; row += stride) {
      if (block[row + TIME] > start && !Number.isNaN(block[row + UM]))
        places.push([block[row + UM], block[row + UM + 1]]);
    }
  }
  return places;
}

export function forgetTraces() { trace = {bead: run.selected, blocks: []}; }

export function startPlots() {
  poll(150, updateTraces);
  poll(700, updateAllan);
}
