// The notes and the consumers.
import {attempt, call, element, made, on} from './api.js';

const MOST_NOTES = 50;

/** Leaves a list alone unless it has changed, so that its buttons stay under the pointer. */
function fill(id, items, entryOf) {
  const list = element(id);
  const key = JSON.stringify(items);
  if (list.dataset.key !== key) list.replaceChildren(...items.map(entryOf));
  list.dataset.key = key;
}

async function showNotes() {
  const [{notes}, clock] = await Promise.all([call('GET', 'notes'), call('GET', 'clock')]);
  const timeOfDay = time_s =>
      new Date(1e3 * time_s + (clock.unix_ns - clock.monotonic_ns) / 1e6).toTimeString().slice(0, 8);
  fill('notes', notes.slice(-MOST_NOTES).reverse(),
       ({time_s, text}) => made('li', {}, made('time', {}, timeOfDay(time_s)), text));
}

async function showConsumers() {
  const {consumers} = await call('GET', 'consumers');
  fill('consumers', consumers, ({consumer, address, beads}) => {
    const onclick = () => attempt(() => call('DELETE', `consumers/${consumer}`).then(showConsumers));
    return made(
        'li', {},
        made('span', {className: 'gap'}, address + (beads?.length ? `, beads ${beads.join(', ')}` : '')),
        made('button', {onclick}, 'Remove'));
  });
}

export const showLists = () => element('measure').hidden ? showConsumers() : showNotes();

export function startLists() {
  on('new-note', 'submit', async () => {
    await call('POST', 'notes', {text: element('note').value});
    element('new-note').reset();
    await showNotes();
  });
  on('new-consumer', 'submit', async () => {
    await call('POST', 'consumers', {address: element('consumer-address').value.trim()});
    element('new-consumer').reset();
    await showConsumers();
  });
}
