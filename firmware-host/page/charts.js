// Several beads and channels on one time axis, z against a channel, and the selected bead's x against its y.
import {call, colour, element, made, offer, poll, show} from './api.js';
import {makePlot, recentPlaces, shortAxes} from './plots.js';
import {run, tetherOf} from './run.js';

const COLOURS = ['#3ddc84', '#4cc9f0', '#f4a261', '#b79cff', '#ff6b9d', '#ffe066', '#8ecae6', '#e4e7ec'];
const MEAN = 1;

let plots = null;
/** The channels that the user has turned on or off. */
const wanted = new Map();

function shownBeads() {
  const beads = run.ticked.size > 0 ? [...run.ticked].sort((a, b) => a - b) : [run.selected ?? []].flat();
  return beads.slice(0, COLOURS.length);
}

/** Ticks at round numbers of seconds, minutes or hours. */
function timeTicks(first, last, pixels) {
  const steps = [1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200, 21600, 43200, 86400];
  const step = steps.find(seconds => (last - first) / seconds < pixels / 70) ?? 604800;
  const [unit, name] = step >= 3600 ? [3600, 'h'] : step >= 60 ? [60, 'min'] : [1, 's'];
  return Array.from({length: -first / step + 1},
                    (_, i) => ({v: -i * step, label: i ? `${- i * step / unit}\u00a0${name}` : 'now'}));
}

function makePlots() {
  const inTime = drawAxis => ({
    labels: ['s', 'value'],
    customBars: true,
    fillAlpha: 0.25,
    rightGap: 16,
    axes: shortAxes({drawAxis, ticker: timeTicks})
  });
  return [
    makePlot('heights-plot', inTime(false)), makePlot('channels-plot', inTime(true)),
    makePlot('against-plot', {
      labels: ['channel', 'z'],
      strokeWidth: 0,
      drawPoints: true,
      pointSize: 1.5,
      xRangePad: 8,
      axes: shortAxes()
    })
  ];
}

/** Each series has the lowest, the mean and the highest value of each bin. */
function showInTime(plot, {bins, bin_s}, series, colors) {
  const none = [NaN, NaN, NaN];
  const file =
      Array.from({length: Math.max(bins, 1)},
                 (_, bin) => [(bin + 1 - bins) * bin_s,
                              ...(series.length ? series : [[]])
                                  .map(rows => (rows[bin]?.[MEAN] ?? null) === null ? none : rows[bin])]);
  const seconds = Number(element('history').value) || Math.max(bins * bin_s, 10);
  plot.updateOptions({file, colors, labels: file[0].map((_, i) => `${i}`), dateWindow: [-seconds, 0]});
}

/** An axis has three channels, of which the measured one has no gaps. Others are offered, but start off. */
function chooseChannels(names) {
  const isAxis = name => name.replace(/_(target|measured)$/, '') in run.status.axes;
  const offered =
      names.filter(name => !isAxis(name) || name.endsWith('_measured') || name in run.status.channels);
  const isOn = name => wanted.get(name) ?? name === offered[0];
  const choice = element('channel-choice');
  if (choice.dataset.names !== offered.join()) {
    choice.replaceChildren(...offered.map((name, i) => {
      const box = made(
          'input', {type: 'checkbox', checked: isOn(name), onchange: () => wanted.set(name, box.checked)});
      return made('label', {className: 'check', style: `color: ${COLOURS.at(-1 - i % COLOURS.length)}`}, box,
                  name);
    }));
    if (offered.length === 0) choice.textContent = 'No channel has a value yet.';
    choice.dataset.names = offered.join();
    offer('against', offered);
  }
  return offered.map((name, i) => ({name, color: COLOURS.at(-1 - i % COLOURS.length)}))
      .filter(({name}) => isOn(name));
}

function showAgainst(channel = [], series) {
  const file = channel.map((row, bin) => [row[MEAN], ...series.map(rows => rows[bin][MEAN])])
                   .filter(([value]) => value !== null)
                   .sort((a, b) => a[0] - b[0]);
  const isEmpty = file.length === 0 || series.length === 0;
  plots[2].updateOptions({
    file: isEmpty ? [[0, null]] : file,
    colors: COLOURS,
    labels: (isEmpty ? [0, 0] : file[0]).map((_, i) => `${i}`)
  });
}

/** Both axes have one scale, so that a round cloud looks round. */
function showScatter() {
  const canvas = element('scatter');
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  Object.assign(canvas, {width: width * devicePixelRatio, height: height * devicePixelRatio});
  const places = recentPlaces();
  const centre = [0, 1].map(axis => places.reduce((sum, place) => sum + place[axis], 0) / places.length);
  const reachUm = places.reduce(
      (most, [x, y]) => Math.max(most, Math.abs(x - centre[0]), Math.abs(y - centre[1])), 0.001);
  const side = Math.min(width, height) - 4;
  const pen = canvas.getContext('2d');
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, canvas.width / 2, canvas.height / 2);
  Object.assign(pen, {strokeStyle: colour('line'), fillStyle: colour('flat')});
  pen.strokeRect(-side / 2, -side / 2, side, side);
  pen.globalAlpha = places.length > 1000 ? 0.4 : 0.9;
  for (const [x, y] of places)
    pen.fillRect((x - centre[0]) / reachUm * side / 2 - 1, (y - centre[1]) / reachUm * side / 2 - 1, 2, 2);
  show('about-scatter',
       places.length ? `x and y of bead ${run.selected}, in a box of ${(2e3 * reachUm).toFixed(0)} nm` :
                       'x and y');
}

function labelOf(number) {
  const kind = tetherOf(run.beads.find(({bead}) => bead === number) ?? {});
  return `bead ${number}${kind ? `, ${kind}` : ''}`;
}

async function updateCharts() {
  if (!run.live || element('charts').hidden) return;
  const beads = shownBeads();
  const seconds = element('history').value;
  const query = new URLSearchParams(
      [...beads.map(bead => ['beads', bead]), ...(seconds ? [['seconds', seconds]] : [])]);
  const timeline = await call('GET', `timeline?${query}`);
  if (element('charts').hidden) return;
  plots ??= makePlots();
  const heights = beads.map(bead => timeline.beads[bead]);
  const channels = chooseChannels(Object.keys(timeline.channels));
  showInTime(plots[0], timeline, heights, COLOURS);
  showInTime(plots[1], timeline, channels.map(({name}) => timeline.channels[name]),
             [...channels.map(({color}) => color), 'grey']);
  showAgainst(timeline.channels[element('against').value], heights);
  showScatter();
  const more = run.ticked.size > beads.length ? `and ${run.ticked.size - beads.length} more are ticked` :
      run.ticked.size ? '' :
                        'Tick several under Beads.';
  element('key').replaceChildren(
      ...beads.map((bead, i) => made('b', {style: `color: ${COLOURS[i]}`}, labelOf(bead))), more);
}

export function startCharts() { poll(500, updateCharts); }
