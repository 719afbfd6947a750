// The table of all beads.
import {call, element, made, on, show} from './api.js';
import {select} from './bead.js';
import {ask} from './question.js';
import {kindOf, run, tetherOf, wordsFor} from './run.js';

const LEAST_VALID_SHARE = 0.99;
// Of the median. A tether that is this much noisier than the others is loose, or is two beads.
const MOST_NOISE = 3;

const rows = new Map();
/**
 * The rows are sorted only when asked or when beads come or go, so that none slips from under the pointer.
 */
let order = {key: 'bead', sign: 1, isDue: true};
let lastTicked = null;

const median = values =>
    values.filter(Number.isFinite).sort((a, b) => a - b).find((_, i, all) => i === all.length >> 1);

function factsOf(bead, typicalNoiseUm) {
  const [x, y, z] = bead.noise_um;
  const doubts = [
    !['valid', 'flat'].includes(kindOf(bead)) && wordsFor(bead).replace('valid, ', ''),
    bead.valid && bead.valid_share !== null && bead.valid_share < LEAST_VALID_SHARE && 'often not valid',
    (bead.left_out || bead.in_doubt) && 'disagrees with the other references',
    bead.reference && bead.stuck === false && 'moves, for a reference',
    !bead.stuck && z > MOST_NOISE * typicalNoiseUm && 'much noisier than the others',
    bead.warnings.trim().replaceAll('\n', '; ')
  ].filter(Boolean);
  return {
    bead: bead.bead,
    kind: bead.reference ? 'reference' :
                           tetherOf(bead) ?? {true: 'stuck', false: 'tethered'}[bead.stuck] ?? '',
    valid: bead.valid_share === null ? null : 100 * bead.valid_share,
    z: bead.mean_z_um,
    noiseZ: z === null ? null : 1e3 * z,
    noiseXY: x === null ? null : 1e3 * Math.hypot(x, y) / Math.SQRT2,
    warnings: doubts.join('; ')
  };
}

function allFacts() {
  const typicalNoiseUm = median(run.beads.filter(bead => bead.stuck === false).map(bead => bead.noise_um[2]));
  return run.beads.map(bead => factsOf(bead, typicalNoiseUm));
}

/** What is unknown or empty goes last, either way. */
function compare(a, b) {
  const [one, other] = [a, b].map(facts => facts[order.key] === '' ? null : facts[order.key]);
  if (one === null || other === null) return (one === null) - (other === null);
  return order.sign * ((one > other) - (one < other));
}

/** With Shift, all rows from the last one that was ticked. */
function tick(row, {target, shiftKey}) {
  const all = [...element('rows').children];
  const ends = [row, shiftKey && lastTicked?.isConnected ? lastTicked : row].map(end => all.indexOf(end));
  for (const {bead} of all.slice(Math.min(...ends), Math.max(...ends) + 1))
    run.ticked[target.checked ? 'add' : 'delete'](bead);
  lastTicked = row;
  showScreening();
}

function rowFor(bead) {
  const box =
      made('input', {type: 'checkbox', ariaLabel: `Tick bead ${bead}`, onclick: event => tick(row, event)});
  const row =
      made('tr', {bead, tabIndex: -1}, made('td', {}, box), ...Array.from({length: 7}, () => made('td')));
  row.onclick = ({target}) => target === box ? undefined : choose(row);
  return row;
}

function choose(row) {
  select(run.beads.find(bead => bead.bead === row.bead));
  row.focus();
  showScreening();
}

function showRow(row, facts) {
  const fixed = (value, digits) => value?.toFixed(digits) ?? '–';
  const texts = [
    facts.bead, facts.kind, fixed(facts.valid, 0), fixed(facts.z, 3), fixed(facts.noiseZ, 1),
    fixed(facts.noiseXY, 1), facts.warnings
  ];
  texts.map(String).forEach((text, i) => row.cells[i + 1].textContent === text ||
                                (row.cells[i + 1].textContent = text));
  row.lastChild.title = facts.warnings;
  row.firstChild.firstChild.checked = run.ticked.has(facts.bead);
  row.className = [
    facts.kind && `is-${facts.kind}`, facts.warnings && 'is-doubtful',
    facts.bead === run.selected && 'is-selected'
  ].filter(Boolean).join(' ');
}

export function showScreening() {
  const present = new Set(run.beads.map(bead => bead.bead));
  for (const bead of run.ticked) present.has(bead) || run.ticked.delete(bead);
  if (element('screening').hidden) return;
  const all = allFacts();
  if (order.isDue || rows.size !== all.length || all.some(({bead}) => !rows.has(bead))) {
    for (const bead of rows.keys()) present.has(bead) || rows.delete(bead);
    for (const {bead} of all) rows.has(bead) || rows.set(bead, rowFor(bead));
    element('rows').replaceChildren(...all.sort(compare).map(({bead}) => rows.get(bead)));
    order.isDue = false;
  }
  for (const facts of all) showRow(rows.get(facts.bead), facts);
  const count = test => all.filter(test).length;
  show('ticked',
       `${run.ticked.size} of ${all.length} ticked · ${count(({kind}) => kind === 'stuck')} stuck · ${
           count(({warnings}) => warnings)} doubtful`);
  element('tick-all').checked = all.length > 0 && run.ticked.size === all.length;
  for (const button of document.querySelectorAll('.for-ticked')) button.disabled = run.ticked.size === 0;
}

function tickThose(which) {
  const tests = {
    all: () => true,
    none: () => false,
    sound: ({kind, warnings}) => ['tethered', 'coilable', 'nicked'].includes(kind) && !warnings,
    doubtful: ({warnings}) => warnings
  };
  run.ticked = new Set(allFacts().filter(tests[which] ?? (({kind}) => kind === which)).map(({bead}) => bead));
  element('tick').value = '';
  showScreening();
}

/** `refresh` is called once something has changed. */
export function startScreening(refresh) {
  const headings = document.querySelectorAll('[data-key]');
  for (const heading of headings) {
    heading.onclick = () => {
      const {key} = heading.dataset;
      order = {key, sign: key === order.key ? -order.sign : 1, isDue: true};
      for (const other of headings) other.parentNode.ariaSort = null;
      heading.parentNode.ariaSort = order.sign > 0 ? 'ascending' : 'descending';
      showScreening();
    };
  }
  element('rows').onkeydown = event => {
    const row = event.target.closest('tr');
    const next = {ArrowDown: row.nextSibling, ArrowUp: row.previousSibling}[event.key];
    if (!next && (event.key !== ' ' || event.target !== row)) return;
    event.preventDefault();
    next ? choose(next) : row.firstChild.firstChild.click();
  };
  element('tick').onchange = ({target}) => tickThose(target.value);
  element('tick-all').onclick = ({target}) => tickThose(target.checked ? 'all' : 'none');
  on('make-references', 'click', () => call('PUT', 'references', {beads: [...run.ticked]}).then(refresh));
  on('remove-ticked', 'click', async () => {
    const beads = [...run.ticked];
    if (await ask(`Remove ${beads.length} of the beads?`, 'Remove'))
      await call('DELETE', 'beads', {beads}).then(refresh);
  });
  on('zeroing', 'submit', () => call('POST', 'zero', {
                                  beads: [...run.ticked],
                                  z_um: element('zero-um').valueAsNumber,
                                  frames: element('zero-frames').valueAsNumber,
                                  lowest: element('zero-by').value === 'lowest'
                                }).then(refresh));
}
