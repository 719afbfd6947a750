// The selected bead: its status, position, picture and table.
import {call, element, poll, Refusal, show} from './api.js';
import {paint} from './pictures.js';
import {kindOf, run, selectedBead, wordsFor} from './run.js';
import {reveal} from './viewer.js';
import {blankOthers, drawnFor} from './views.js';

/** The table that is shown, and whose it is. */
let table = null;
let tableKey = '';

function referenceWords(bead) {
  if (bead.left_out) return ', reference that has moved and is left out';
  if (bead.in_doubt) return ', reference that disagrees with the other';
  return bead.reference ? ', reference' : '';
}

async function fetchTable(bead) {
  const key = `${bead.bead} ${run.status.calibration_id}`;
  if (key === tableKey) return;
  try {
    table = bead.calibrated ? await call('GET', `table/${bead.bead}`) : null;
    show('about-table',
         table ? `Calibration table\n→ r, 0 to ${table.radius_px.toFixed(0)} px\n↑ z, ${
                     table.z_min_um.toFixed(2)} to ${table.z_max_um.toFixed(2)} µm\n${table.warnings}` :
                 'Not calibrated, so it has no z.');
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    table = null;
    show('about-table', error.message);
  }
  tableKey = key;
  element('table-frame').hidden = !table;
  const rows = table?.intensity.slice().reverse();
  if (rows) paint(element('table'), {rows: rows.length, columns: rows[0].length, values: rows.flat()});
  drawnFor(bead.bead, 'table-frame', 'about-table');
}

async function fetchPictures() {
  const bead = selectedBead();
  if (!run.live || !bead) return;
  await fetchTable(bead);
  const size = Math.min(Math.round(run.status.roi_px), run.status.width, run.status.height);
  const start = (centre, whole) => Math.min(Math.max(Math.round(centre - size / 2), 0), whole - size);
  const query = {
    left: start(bead.x_px, run.status.width),
    top: start(bead.y_px, run.status.height),
    width: size,
    height: size
  };
  paint(element('picture'), await call('GET', `image?${new URLSearchParams(query)}`), run.status.full_scale);
  drawnFor(bead.bead, 'picture');
}

export function showBead() {
  const bead = selectedBead();
  blankOthers();
  element('details').hidden = !bead;
  element('no-bead').hidden = run.beads.length > 0;
  if (document.activeElement !== element('number')) element('number').value = bead?.bead ?? '';
  show('state', bead ? wordsFor(bead) + referenceWords(bead) : '');
  if (!bead) return;
  element('state').className = kindOf(bead);
  for (const axis of 'xyz') {
    const um = bead[`${axis}_um`];
    show(`${axis}-now`,
         um === null ? '–' : `${um.toFixed(4)} µm ± ${(1e3 * bead[`sigma_${axis}_um`]).toFixed(1)} nm`);
  }
  element('angle').hidden = !bead.has_angle;
  show('angle-now',
       bead.angle_rad === null ? '–' :
                                 `${(bead.angle_rad / 2 / Math.PI).toFixed(4)} ± ${
                                     (bead.sigma_angle_rad * 180 / Math.PI).toPrecision(2)}°`);
  element('height').hidden = !table || bead.raw_z_um === null;
  if (table)
    element('height').style.bottom =
        `${100 * (bead.raw_z_um - table.z_min_um) / (table.z_max_um - table.z_min_um)}%`;
}

export function select(bead) {
  if (!bead) return;
  run.selected = bead.bead;
  reveal(bead);
  showBead();
}

export function startBead() {
  const neighbour = step => run.beads.at((run.beads.indexOf(selectedBead()) + step) % run.beads.length);
  element('previous').onclick = () => select(neighbour(-1));
  element('next').onclick = () => select(neighbour(1));
  element('number').oninput = ({target}) =>
      select(run.beads.find(bead => bead.bead === target.valueAsNumber));
  poll(150, fetchPictures);
}
