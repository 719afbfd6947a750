// The camera, calibration and recording panels.
import {attempt, call, element, on, show, tell} from './api.js';
import {run} from './run.js';

const LABELS = {
  exposure_us: 'Exposure, µs',
  gain: 'Gain',
  fps: 'Frames/s',
  magnet_mm: 'Magnet, mm',
  piezo_um: 'Piezo, µm'
};
const MOST_WARNINGS = 100;

let calibrating = false;
let lastRecording = null;

const made = (tag, properties) => Object.assign(document.createElement(tag), properties);

export async function showCamera() {
  const knobs = Object.entries(await call('GET', 'camera'));
  if (knobs.length === 0)
    return element('knobs').replaceChildren(made('p', {textContent: 'It has nothing to set from here.'}));
  for (const [name, {value, lowest, highest}] of knobs) {
    let input = element('knobs').querySelector(`[name="${CSS.escape(name)}"]`);
    if (!input) {
      input = made('input', {name, type: 'number', step: 'any'});
      input.onchange = () => attempt(() => call('PUT', 'camera', {[name]: input.valueAsNumber})
                                               .finally(() => input.blur())
                                               .finally(showCamera));
      element('knobs').appendChild(made('label', {textContent: LABELS[name] ?? name})).append(input);
    }
    input.title = `${lowest} to ${highest}`;
    if (document.activeElement !== input) input.value = Number(value.toPrecision(7));
  }
}

function describeRecording({file, frames, bytes}) {
  return `${file}: ${frames.toLocaleString('en')} frames, ${(bytes / 1e6).toFixed(1)} MB`;
}

export function showControls() {
  const {calibration_id, stack_frames, recording, may_write} = run.status;
  const without = run.beads.filter(bead => !bead.calibrated).length;
  show('calibrated',
       calibration_id ?
           `Number ${calibration_id}${without > 0 ? `; ${without} of the beads came later` : ''}` :
                                                    'None yet');
  const advice = stack_frames > 0 ? `The stack has ${stack_frames} frames.` :
                                    'Move the stage, and add a plane at each height.';
  show('stack', calibrating ? 'Calibrating…' : (may_write ? advice : ''));
  element('calibrate').disabled = element('discard').disabled = stack_frames === 0 || calibrating;
  element('zero').disabled = !calibration_id;
  for (const button of document.querySelectorAll('.writes')) button.disabled = !may_write;

  document.body.classList.toggle('recording', Boolean(recording));
  element('name').disabled = element('pixels').disabled = Boolean(recording);
  show('record', recording ? 'Stop' : 'Record');
  const latest = recording ?? lastRecording;
  const needs =
      may_write ? '' : 'Recording and calibrating need a folder: set it in [data], or give the demo --data.';
  show('recording', latest ? `${recording ? 'Recording' : 'Saved'} ${describeRecording(latest)}` : needs);
  show('disk', latest?.trouble ? `${latest.trouble}; ${latest.unrecorded} frames are not recorded` : '');
}

async function calibrate() {
  calibrating = true;
  const {beads} = await call('POST', 'calibration').finally(() => calibrating = false);
  const lines = beads.flatMap(({bead, warnings}) =>
                                  warnings.split('\n').filter(Boolean).map(line => `Bead ${bead}: ${line}`));
  element('warnings')
      .replaceChildren(...lines.slice(0, MOST_WARNINGS).map(textContent => made('li', {textContent})));
}

/** `refresh` is called once something has changed. */
export function startControls(refresh) {
  const act = (id, event, work) => on(id, event, () => work().then(refresh));
  act('find', 'click', async () => {
    if ((await call('POST', 'beads/find')).added.length === 0)
      tell('No new bead was found. A region must be wide enough for the first bright ring.');
  });
  act('plane', 'submit', async () => {
    const z_um = element('plane-z').valueAsNumber;
    await call('POST', 'stack', {z_um});
    element('plane-z').value = Number((z_um + element('plane-step').valueAsNumber).toFixed(6));
  });
  act('calibrate', 'click', calibrate);
  act('discard', 'click', () => call('DELETE', 'stack'));
  act('zero', 'click', () => call('POST', 'zero'));
  act('recorder', 'submit', async () => {
    if (run.status.recording) {
      lastRecording = await call('DELETE', 'recording');
    } else {
      await call('POST', 'recording', {name: element('name').value, pixels: element('pixels').checked});
    }
  });
}
