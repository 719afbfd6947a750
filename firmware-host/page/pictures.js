// Arrays of pixels, as pictures and as a histogram.
import {colour, element, show} from './api.js';
import {run, SATURATED} from './run.js';

const BINS = 256;

/** Of some thousand pixels, so that a few stuck ones do not set the contrast. */
function rangeOf(values) {
  const step = 2 * Math.floor(values.length / 20000) + 1;
  const sample = Float32Array.from({length: values.length / step}, (_, i) => values[i * step])
                     .filter(Number.isFinite)
                     .sort();
  const skipped = Math.floor(sample.length / 2000);
  return [sample[skipped], sample.at(-1 - skipped)];
}

/** Stretches the contrast. Saturated pixels are red. */
export function paint(canvas, {rows, columns, values}, fullScale) {
  const [darkest, brightest] = rangeOf(values);
  const gain = 255 / (brightest - darkest || 1);
  const saturated = fullScale ?? Infinity;
  const image = new ImageData(columns, rows);
  const words = new Uint32Array(image.data.buffer);
  for (let i = 0; i < values.length; ++i) {
    const grey = Math.min(Math.max((values[i] - darkest) * gain, 0), 255) | 0;
    words[i] = values[i] >= saturated ? 0xFF2020FF : 0xFF000000 | grey * 0x010101;
  }
  Object.assign(canvas, {width: columns, height: rows});
  canvas.getContext('2d').putImageData(image, 0, 0);
}

export function showHistogram({values}) {
  const [darkest, brightest] = rangeOf(values);
  const fullScale = run.status.full_scale ?? Infinity;
  const top = run.status.full_scale ?? 1.2 * brightest;
  const counts = new Float64Array(BINS);
  let saturated = 0;
  for (let i = 0; i < values.length; ++i) {
    ++counts[Math.min(values[i] / top * BINS | 0, BINS - 1)];
    saturated += values[i] >= fullScale;
  }
  const {width, height} = element('histogram');
  const pen = element('histogram').getContext('2d');
  const tallest = Math.log1p(Math.max(...counts));
  pen.clearRect(0, 0, width, height);
  pen.fillStyle = colour('dim');
  counts.forEach((count, bin) => pen.fillRect(bin, height, 1, -height * Math.log1p(count) / tallest));
  pen.fillStyle = colour('lost');
  pen.fillRect(width - 3, height, 3, -height * Math.log1p(saturated) / tallest);

  const short = value => Number(value?.toPrecision(5));
  show('levels',
       `${short(darkest)} to ${short(brightest)}${
           run.status.full_scale ? ` of ${fullScale}` : ''}; counts on a log scale`);
  const beads = run.beads.filter(bead => bead.status & SATURATED).length;
  const share = Number((100 * saturated / values.length).toPrecision(2));
  // A sensor may have a few hot pixels.
  const warn = beads > 0 || share > 0.01;
  show('saturation',
       warn ?
           `Saturated: ${share}% of the view, and ${beads} of the beads. Lower the light or the exposure.` :
           '');
}
