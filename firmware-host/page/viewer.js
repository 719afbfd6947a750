// The camera's image with the beads on it. Places count from the image's corner, so a pixel's centre is at a
// half.
import {attempt, call, colour, element, poll, show} from './api.js';
import {paint, showHistogram} from './pictures.js';
import {kindOf, run} from './run.js';

const canvas = element('field');
const picture = document.createElement('canvas');
/**
 * The place in the middle of the canvas, and CSS pixels for each of the image's. It fits the image until it
 * is moved.
 */
const view = {
  x: 0,
  y: 0,
  scale: 1,
  fitted: true
};
/** The window that the picture shows. */
let shown = null;
let drawing = false;

const clamp = (value, lowest, highest) => Math.min(Math.max(value, lowest), highest);
const fitScale = () =>
    Math.min(canvas.clientWidth / run.status.width, canvas.clientHeight / run.status.height);

function placeAt(across, down) {
  return [
    view.x + (across - canvas.clientWidth / 2) / view.scale,
    view.y + (down - canvas.clientHeight / 2) / view.scale
  ];
}

function onCanvas(x, y) {
  return [
    canvas.clientWidth / 2 + (x - view.x) * view.scale, canvas.clientHeight / 2 + (y - view.y) * view.scale
  ];
}

function drawBeads(pen) {
  const half = Math.max(run.status.roi_px * view.scale / 2, 2);
  const colours = {};
  pen.font = '600 12px system-ui, sans-serif';
  for (const bead of run.beads) {
    const [x, y] = onCanvas(bead.x_px + 0.5, bead.y_px + 0.5);
    if (x < -half || y < -half || x > canvas.clientWidth + half || y > canvas.clientHeight + half) continue;
    const kind = kindOf(bead);
    pen.beginPath();
    if (bead.reference) {
      pen.arc(x, y, half, 0, 2 * Math.PI);
    } else {
      pen.rect(x - half, y - half, 2 * half, 2 * half);
    }
    // The cross is for those who cannot tell red from green.
    for (const side of kind === 'lost' ? [-half, half] : []) {
      pen.moveTo(x - side, y - half);
      pen.lineTo(x + side, y + half);
    }
    pen.lineWidth = half < 12 ? 1 : 2;
    pen.strokeStyle = pen.fillStyle = colours[kind] ??= colour(kind);
    pen.stroke();
    if (bead.bead === run.selected) {
      Object.assign(pen, {strokeStyle: 'white', lineWidth: 2});
      pen.strokeRect(x - half - 4, y - half - 4, 2 * half + 8, 2 * half + 8);
    }
    if (half < 16) continue;
    const label = bead.bead + (bead.reference ? ' ref' : '') + (bead.left_out || bead.in_doubt ? '?' : '');
    pen.fillRect(x - half, y - half, pen.measureText(label).width + 6, 14);
    pen.fillStyle = 'black';
    pen.fillText(label, x - half + 3, y - half + 11);
  }
}

function draw() {
  drawing = false;
  if (!run.status || element('viewer').hidden) return;
  if (view.fitted)
    Object.assign(view, {x: run.status.width / 2, y: run.status.height / 2, scale: fitScale()});
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const pen = canvas.getContext('2d');
  pen.scale(devicePixelRatio, devicePixelRatio);
  if (shown) {
    const {left, top, step} = shown;
    const size = step * view.scale;
    pen.imageSmoothingEnabled = size < 4;
    pen.globalAlpha = run.live ? 1 : 0.4;
    pen.drawImage(picture, ...onCanvas(left + (1 - step) / 2, top + (1 - step) / 2), picture.width * size,
                  picture.height * size);
    pen.globalAlpha = 1;
  }
  drawBeads(pen);
}

export function redraw() {
  if (!drawing) requestAnimationFrame(draw);
  drawing = true;
}

function moveView(x, y, scale) {
  Object.assign(view,
                {x: clamp(x, 0, run.status.width), y: clamp(y, 0, run.status.height), scale, fitted: false});
  redraw();
}

/** The place under this point of the canvas stays there. */
function zoom(factor, across = canvas.clientWidth / 2, down = canvas.clientHeight / 2) {
  if (!run.status) return;
  const [x, y] = placeAt(across, down);
  const scale = clamp(view.scale * factor, fitScale() / 2, 64);
  moveView(x + (view.x - x) * view.scale / scale, y + (view.y - y) * view.scale / scale, scale);
}

/** Moves the view if the bead is not in it. */
export function reveal(bead) {
  if (view.fitted) return redraw();
  const [x, y] = onCanvas(bead.x_px, bead.y_px);
  if (x < 0 || y < 0 || x > canvas.clientWidth || y > canvas.clientHeight)
    moveView(bead.x_px, bead.y_px, view.scale);
  redraw();
}

/** Asks for no more pixels than the canvas can show. */
async function fetchPicture() {
  if (!run.live || element('viewer').hidden) return;
  const step = Math.max(Math.round(1 / view.scale), 1);
  const [x0, y0] = placeAt(0, 0);
  const [x1, y1] = placeAt(canvas.clientWidth, canvas.clientHeight);
  const left = clamp(Math.floor(x0), 0, run.status.width - 1);
  const top = clamp(Math.floor(y0), 0, run.status.height - 1);
  const width = clamp(Math.ceil(x1) - left, 1, run.status.width - left);
  const height = clamp(Math.ceil(y1) - top, 1, run.status.height - top);
  const pixels = await call('GET', `image?${new URLSearchParams({left, top, width, height, step})}`);
  paint(picture, pixels, run.status.full_scale);
  showHistogram(pixels);
  shown = {left, top, step};
  redraw();
}

async function useTool(across, down) {
  const [x_px, y_px] = placeAt(across, down).map(place => place - 0.5);
  const tool = document.querySelector('[name=tool]:checked').value;
  if (tool === 'add') {
    [run.selected] = (await call('POST', 'beads', {beads: [{x_px, y_px}]})).added;
    return;
  }
  const distance = bead => Math.max(Math.abs(bead.x_px - x_px), Math.abs(bead.y_px - y_px));
  const reach = Math.max(run.status.roi_px / 2, 8 / view.scale);
  const [hit] = run.beads.filter(bead => distance(bead) <= reach).sort((a, b) => distance(a) - distance(b));
  if (!hit) return;
  if (tool === 'remove') return call('DELETE', `beads/${hit.bead}`);
  run.selected = hit.bead;
  if (tool !== 'reference') return;
  const {beads} = await call('GET', 'beads');
  await call(
      'PUT', 'references',
      {beads: beads.filter(bead => bead.reference !== (bead.bead === hit.bead)).map(bead => bead.bead)});
}

/** Where each finger or the mouse last was, and how far they have gone since the first came down. */
const pointers = new Map();
let travel = 0;

function onMove({pointerId, offsetX: across, offsetY: down}) {
  if (!run.status) return;
  const [x, y] = placeAt(across, down);
  show('pointer', `${Math.floor(x)}, ${Math.floor(y)} px`);
  const before = pointers.get(pointerId);
  if (!before) return;
  const other = [...pointers.values()].find(place => place !== before);
  pointers.set(pointerId, [across, down]);
  travel += Math.hypot(across - before[0], down - before[1]);
  if (other) {
    const apart = ([a, b]) => Math.max(Math.hypot(a - other[0], b - other[1]), 1);
    zoom(apart([across, down]) / apart(before), ...other);
  } else if (travel > 6) {
    moveView(view.x - (across - before[0]) / view.scale, view.y - (down - before[1]) / view.scale,
             view.scale);
  }
}

/** `refresh` is called once a click has changed something. */
export function startViewer(refresh) {
  canvas.onpointerdown = event => {
    if (event.button !== 0) return;
    travel = pointers.size > 0 ? Infinity : 0;
    pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = onMove;
  canvas.onpointercancel = event => pointers.delete(event.pointerId);
  canvas.onpointerup = event => {
    if (pointers.delete(event.pointerId) && travel <= 6 && run.status)
      attempt(() => useTool(event.offsetX, event.offsetY).then(refresh));
  };
  canvas.addEventListener('wheel', event => {
    event.preventDefault();
    zoom(Math.exp(-0.002 * event.deltaY), event.offsetX, event.offsetY);
  }, {passive: false});
  element('zoom-in').onclick = () => zoom(1.5);
  element('zoom-out').onclick = () => zoom(1 / 1.5);
  element('fit').onclick = () => {
    view.fitted = true;
    redraw();
  };
  new ResizeObserver(redraw).observe(canvas);
  poll(100, fetchPicture);
}
