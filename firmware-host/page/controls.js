// The camera, calibration and recording panels.
import {attempt, call, element, labelFor, made, offer, on, show, tell} from './api.js';
import {ask} from './question.js';
import {hasAxisFor} from './rig.js';
import {run} from './run.js';

const MOST_WARNINGS = 100;
// The report of a thousand beads takes a while to make.
const REPORT_PATIENCE_MS = 120_000;

let calibrating = false;
let lastRecording = null;
let shownRoi = null;

export async function showCamera() {
  const knobs = Object.entries(await call('GET', 'camera')).filter(([name]) => !(name in run.status.axes));
  if (knobs.length === 0)
    return element('knobs').replaceChildren(made('p', {textContent: 'It has nothing to set from here.'}));
  for (const [name, {value, lowest, highest}] of knobs) {
    let input = element('knobs').querySelector(`[name="${CSS.escape(name)}"]`);
    if (!input) {
      input = made('input', {name, type: 'number', step: 'any'});
      // Only Enter sets it, so that an undo or a click elsewhere cannot.
      input.onkeydown = ({key}) => {
        if (key === 'Enter')
          attempt(() => call('PUT', 'camera', {[name]: input.valueAsNumber})
                            .finally(() => input.blur())
                            .finally(showCamera));
      };
      element('knobs').appendChild(made('label', {textContent: labelFor(name)})).append(input);
    }
    input.title = `${lowest} to ${highest}; press Enter to set it`;
    if (document.activeElement !== input) input.value = Number(value.toPrecision(7));
  }
}

export async function showCalibrationFiles() {
  const {files} = await call('GET', 'calibrations');
  element('loader').hidden = files.length === 0;
  offer('calibration-file', files);
}

function describeRecording({file, frames, bytes}) {
  return `${file}: ${frames.toLocaleString('en')} frames, ${(bytes / 1e6).toFixed(1)} MB`;
}

export function showControls() {
  const {calibration_id, stack_frames, recording, may_write, roi_px, state_trouble, sweep} = run.status;
  if (shownRoi !== roi_px) element('roi').value = shownRoi = roi_px;
  const without = run.beads.filter(bead => !bead.calibrated).length;
  show('calibrated',
       calibration_id ?
           `Number ${calibration_id}${without > 0 ? `; ${without} of the beads have none` : ''}` :
                                                    'None yet');
  const advice = stack_frames > 0 ? `The stack has ${stack_frames} frames.` :
                                    'Move the stage, and add a plane at each height.';
  show('stack', calibrating ? 'Calibrating…' : (may_write ? advice : ''));
  element('calibrate').disabled = element('discard').disabled = stack_frames === 0 || calibrating;
  element('zero').disabled = element('show-report').disabled = !calibration_id;
  element('sweep').hidden = !hasAxisFor('focus');
  if (!hasAxisFor('focus')) element('by-hand').open = true;
  element('sweeping').hidden = !sweep;
  // Without a value, the bar shows that the planes are done and the calibration is being learnt.
  if (sweep?.plane < sweep?.planes) {
    element('sweeping').value = sweep.plane / sweep.planes;
  } else {
    element('sweeping').removeAttribute('value');
  }
  for (const button of document.querySelectorAll('.writes')) button.disabled = !may_write;
  if (sweep)
    element('start-sweep').disabled = element('calibrate').disabled = element('discard').disabled = true;

  document.body.classList.toggle('recording', Boolean(recording));
  element('name').disabled = element('pixels').disabled = Boolean(recording);
  show('record', recording ? 'End' : 'Record');
  const latest = recording ?? lastRecording;
  const needs =
      may_write ? '' : 'Recording and calibrating need a folder: set it in [data], or give the demo --data.';
  show('recording', latest ? `${recording ? 'Recording' : 'Saved'} ${describeRecording(latest)}` : needs);
  const troubles = [
    latest?.trouble && `${latest.trouble}; ${latest.unrecorded} frames are not recorded.`,
    state_trouble && `The set-up cannot be saved: ${state_trouble}.`
  ];
  show('disk', troubles.filter(Boolean).join(' '));
}

async function calibrate(route, request) {
  calibrating = true;
  const chosen = element('only-selected').checked ? {beads: [run.selected]} : {};
  const {beads, left_out} =
      await call('POST', route, {...request, ...chosen}).finally(() => calibrating = false);
  const lines = [
    ...left_out.map(bead => `Bead ${bead}: the stack does not show it.`),
    ...beads.flatMap(({bead, warnings}) =>
                         warnings.split('\n').filter(Boolean).map(line => `Bead ${bead}: ${line}`))
  ];
  element('warnings')
      .replaceChildren(...lines.slice(0, MOST_WARNINGS).map(textContent => made('li', {textContent})));
}

/** `refresh` is called once something has changed. */
export function startControls(refresh) {
  const act = (id, event, work) => on(id, event, () => work().then(refresh));
  act('find', 'click', async () => {
    const {added, passed_over} = await call('POST', 'beads/find');
    if (passed_over > 0) {
      tell(`Left out ${
          passed_over} that you had removed. Add one by a click, or press New field to forget them.`);
    } else if (added.length === 0) {
      tell('No new bead was found. A region must be wide enough for the first bright ring.');
    }
  });
  const afterAsking = (question, work) => async () =>
      (run.beads.length === 0 || await ask(question, 'Yes')) && work();
  act('remove-lost', 'click', () => call('DELETE', 'beads/lost'));
  act('remove-all', 'click', afterAsking('Remove every bead?', () => call('DELETE', 'beads/all')));
  act('new-field', 'click',
      afterAsking('Forget every bead, and the calibration?', () => call('POST', 'field')));
  act('region', 'submit', async () => {
    if (!run.status.calibration_id ||
        await ask('With another size, the beads must be calibrated again.', 'Resize'))
      await call('PUT', 'roi', {roi: element('roi').valueAsNumber});
  });
  act('loader', 'submit',
      afterAsking('Load it, and clear the zeros of its beads?',
                  () => call('PUT', 'calibration', {file: element('calibration-file').value})));
  act('plane', 'submit', async () => {
    const z_um = element('plane-z').valueAsNumber;
    await call('POST', 'stack', {z_um});
    element('plane-z').value = Number((z_um + element('plane-step').valueAsNumber).toFixed(6));
  });
  act('calibrate', 'click', () => calibrate('calibration'));
  act('start-sweep', 'click', async () => {
    const [from, to, step] = ['from', 'to', 'step'].map(key => element(`sweep-${key}`).valueAsNumber);
    if (element('sweep').reportValidity()) await calibrate('sweep', {from, to, step});
  });
  on('show-report', 'click', async () => {
    element('report-page').srcdoc = await call('GET', 'report', undefined, REPORT_PATIENCE_MS);
    element('report').hidden = false;
  });
  element('close-report').onclick = () => element('report').hidden = true;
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
