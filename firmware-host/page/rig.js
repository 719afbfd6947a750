// The axes, the locks and Stop. Only a press of a button or of Enter moves anything.
import {attempt, call, element, labelFor, made, on, show} from './api.js';
import {ask} from './question.js';
import {run} from './run.js';

const short = value => value === null ? '–' : String(Number(value.toFixed(3)));
const isOn = lock => lock.state === 'on' || lock.state === 'holding still';

export const hasAxisFor = role => Object.values(run.status.axes).some(axis => axis.role === role);

function axisRow(name) {
  const target = made('input', {name, type: 'number', step: 'any', required: true, autocomplete: 'off'});
  const home = made('button', {type: 'button', textContent: 'Home'});
  const row = made('form', {className: 'axis row'}, made('label', {}, labelFor(name), made('output'), target),
                   made('button', {textContent: 'Go'}), home, made('p', {className: 'warning'}));
  row.dataset.axis = name;
  row.onsubmit = event => {
    event.preventDefault();
    // The box is emptied, so that a stray Enter cannot send the axis back to an old place.
    const position = target.valueAsNumber;
    row.reset();
    attempt(() => call('PUT', 'axes', {[name]: position}));
  };
  home.onclick = () => attempt(async () => {
    if (await ask(`Homing takes no notice of the limits of ${name}. Is its way clear?`, 'Home'))
      await call('POST', 'home', {axis: name});
  });
  return row;
}

function showAxes() {
  const {axes} = run.status;
  const list = element('axes');
  if (Object.keys(axes).join() !== [...list.children].map(row => row.dataset.axis).join())
    list.replaceChildren(...Object.keys(axes).map(axisRow));
  element('axes-panel').hidden = element('stop').hidden = list.children.length === 0;
  for (const row of list.children) {
    const axis = axes[row.dataset.axis];
    const [place, target, go, home] = row.elements;
    place.value = short(axis.position);
    place.classList.toggle('moving', axis.moving);
    Object.assign(
        target,
        {min: axis.min, max: axis.max, placeholder: axis.held_by ? 'in use' : `${axis.min} to ${axis.max}`});
    target.title = axis.held_by ? `In use by ${axis.held_by}` : '';
    target.disabled = go.disabled = home.disabled = Boolean(axis.held_by);
    home.hidden = !axis.may_home;
    row.lastChild.textContent = axis.trouble ?? '';
  }
}

function showLock(id, {state, why, error_um}) {
  const error = error_um === null ? '' : `, ${Math.abs(1e3 * error_um).toFixed(0)} nm off`;
  show(id, state === 'off' ? '' : state + (why ? `: ${why}` : error));
  element(id).className = why ? 'warning' : '';
}

export function showRig() {
  const {focus_lock, clamp} = run.status;
  showAxes();
  const [focus] = Object.entries(run.status.axes).find(([, axis]) => axis.role === 'focus') ?? [''];
  show('about-sweep', `${labelFor(focus)}, counted from here:`);
  element('locks').hidden = !hasAxisFor('focus') && !hasAxisFor('magnet');
  element('focus-lock').disabled = !hasAxisFor('focus');
  element('clamp').disabled = !hasAxisFor('magnet') || (run.selected === null && !isOn(clamp));
  show('focus-lock', isOn(focus_lock) ? 'Release the focus' : 'Lock the focus');
  show('clamp', isOn(clamp) ? `Release bead ${clamp.bead}` : `Clamp bead ${run.selected ?? ''}`);
  showLock('focus-state', focus_lock);
  showLock('clamp-state', clamp);
}

/** What the rig is doing by itself, and what has gone wrong with it, for a glance from any tab. */
export function rigSummary() {
  const {axes, sweep, focus_lock, clamp, protocol, recording} = run.status;
  const locks = Object.entries({'focus lock': focus_lock, clamp});
  const doing = [
    recording && 'recording', sweep && 'sweeping',
    ...locks.map(([name, lock]) => isOn(lock) && `${name} ${lock.state}`),
    ['running', 'paused'].includes(protocol?.state) && `protocol ${protocol.state}`
  ];
  const troubles = [
    ...Object.entries(axes).map(([name, axis]) => axis.trouble && `${name}: ${axis.trouble}.`),
    ...locks.map(([name, lock]) => lock.state === 'released' && `The ${name} has let go: ${lock.why}.`)
  ];
  return {doing: doing.filter(Boolean).join(' · '), trouble: troubles.filter(Boolean).join(' ')};
}

/** `refresh` is called once something has changed. */
export function startRig(refresh) {
  // Each press goes out, also while an earlier one has no answer yet.
  element('stop').onclick = () => attempt(() => call('POST', 'stop').then(refresh));
  // What the button says decides, so a lock that lets go just before the press is not started again.
  const saysRelease = id => element(id).textContent.startsWith('Release');
  on('focus-lock', 'click',
     () => call(saysRelease('focus-lock') ? 'DELETE' : 'PUT', 'focus_lock').then(refresh));
  on('clamp', 'click', async () => {
    if (saysRelease('clamp')) return call('DELETE', 'clamp').then(refresh);
    if (!element('clamp-form').reportValidity()) return;
    const [z_um, min, max] = ['z', 'min', 'max'].map(key => element(`clamp-${key}`).valueAsNumber);
    await call('PUT', 'clamp', {bead: run.selected, z_um, min, max}).then(refresh);
  });
}
