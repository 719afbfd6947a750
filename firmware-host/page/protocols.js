// Choosing, checking and running a protocol.
import {call, element, offer, on, show} from './api.js';
import {ask} from './question.js';
import {run} from './run.js';

/** The text of each, by its name. What the user has edited or opened stays until the page is closed. */
let known = {};
const edited = {};

const chosen = () =>
    ({name: element('protocol-name').value, text: {...known, ...edited}[element('protocol-name').value]});

function inWords(seconds) {
  if (seconds < 120) return `${seconds.toFixed(0)} s`;
  return seconds < 7200 ? `${(seconds / 60).toFixed(0)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

async function planInWords(protocol) {
  const {duration_s, steps, axes} = await call('POST', 'protocol/check', protocol);
  const moves =
      Object.entries(axes).map(([name, {min, max}]) => ` It sends ${name} to between ${min} and ${max}.`);
  return `${protocol.name} has ${steps} steps, and takes ${inWords(duration_s)} or a little more.${
      moves.join('')}`;
}

export async function showProtocolNames() {
  known = (await call('GET', 'protocols')).protocols;
  offer('protocol-name', Object.keys({...known, ...edited}));
}

export function showProtocol() {
  const {protocol} = run.status;
  const isGoing = ['running', 'paused'].includes(protocol?.state);
  for (const id of ['protocol-name', 'edit-protocol', 'run-protocol']) element(id).hidden = isGoing;
  for (const id of ['pause-protocol', 'end-protocol', 'protocol-progress']) element(id).hidden = !isGoing;
  if (!protocol) return show('protocol-state', '');
  const {name, state, step, steps, elapsed_s, duration_s, why} = protocol;
  show('pause-protocol', state === 'paused' ? 'Go on' : 'Pause');
  element('protocol-progress').value = duration_s > 0 ? elapsed_s / duration_s : step / steps;
  element('protocol-state').className = why ? 'warning' : '';
  const progress = `step ${step} of ${steps}, ${inWords(elapsed_s)} of ${inWords(duration_s)}`;
  show('protocol-state',
       `${name}: ${state}${state === 'done' ? '' : `, ${progress}`}${why ? `. ${why}` : ''}`);
}

/** `refresh` is called once something has changed. */
export function startProtocols(refresh) {
  const text = element('protocol-text');
  on('run-protocol', 'click', async () => {
    const protocol = chosen();
    if (await ask(await planInWords(protocol), 'Start'))
      await call('POST', 'protocol', protocol).then(refresh);
  });
  on('pause-protocol', 'click',
     () =>
         call('PUT', 'protocol', {paused: element('pause-protocol').textContent === 'Pause'}).then(refresh));
  on('end-protocol', 'click', () => call('DELETE', 'protocol').then(refresh));
  on('check-protocol', 'click', async () => show('protocol-plan', await planInWords(chosen())));
  on('protocol-file', 'change', async () => {
    const [file] = element('protocol-file').files;
    if (!file) return;
    const name = file.name.replace(/\.toml$/, '');
    text.value = edited[name] = await file.text();
    await showProtocolNames();
    element('protocol-name').value = name;
  });
  text.oninput = () => {
    edited[chosen().name] = text.value;
    show('protocol-plan', '');
  };
  element('edit-protocol').onclick = element('protocol-name').onchange = ({type}) => {
    text.value = chosen().text;
    show('protocol-plan', '');
    if (type === 'click') element('editor').hidden = false;
  };
  element('close-editor').onclick = () => element('editor').hidden = true;
}
