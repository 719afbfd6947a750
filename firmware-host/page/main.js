// Keeps what is known of the run up to date, and says when it is not.
import {call, element, poll, Refusal, show} from './api.js';
import {showBead, startBead} from './bead.js';
import {startCharts} from './charts.js';
import {showCalibrationFiles, showCamera, showControls, startControls} from './controls.js';
import {showLists, startLists} from './lists.js';
import {forgetTraces, startPlots} from './plots.js';
import {showProtocol, showProtocolNames, startProtocols} from './protocols.js';
import {hasAxisFor, rigSummary, showRig, startRig} from './rig.js';
import {run, selectedBead} from './run.js';
import {showScreening, startScreening} from './screening.js';
import {redraw, startViewer} from './viewer.js';

const SILENT_S = 2;

/** The status that the rate counts from, and when it came. */
let counted = null;
let requests = 0;

function setAlarm(text, live) {
  show('alarm', text);
  run.live = live;
  element('alarm').hidden = !text;
  document.body.classList.toggle('stale', !live);
  document.title = text ? '⚠ beadloop' : 'beadloop';
  redraw();
}

function showCounters(status) {
  const seconds = (performance.now() - counted?.at) / 1e3;
  if (seconds >= 2)
    show('rate', Number(((status.tracked - counted.tracked) / seconds).toPrecision(3)).toLocaleString('en'));
  if (!counted || seconds >= 2) counted = {tracked: status.tracked, at: performance.now()};
  show('source', `${status.width} × ${status.height} px from ${status.camera}, on ${status.backend}`);
  show('valid', `${run.beads.filter(bead => bead.valid).length} of ${run.beads.length}`);
  show('latency', ['median', 'p99', 'p999'].map(key => status.latency_us[key].toFixed(0)).join(' · '));
  for (const [id, count] of Object.entries(
           {dropped: status.dropped, broken: status.broken, unsent: status.unsent_datagrams}))
    show(id, count.toLocaleString('en'));
}

async function refresh() {
  const own = ++requests;
  const selected = run.selected;
  const [status, {beads}] = await Promise.all([call('GET', 'status'), call('GET', 'beads')]);
  if (own !== requests) return;
  if (status.tracked < run.status?.tracked) startAfresh();
  Object.assign(run, {status, beads});
  if (run.selected === selected && !selectedBead()) run.selected = beads[0]?.bead ?? null;
  const silent = status.frame_age_s === null || status.frame_age_s > SILENT_S;
  const {doing, trouble} = rigSummary();
  const alarms = [
    silent &&
        `The camera has given no frame${
            status.frame_age_s ? ` for ${status.frame_age_s.toFixed(0)} s` : ' yet'}.`,
    status.fault && `Warning: ${status.fault}.`, trouble
  ];
  setAlarm(alarms.filter(Boolean).join(' '), !silent);
  show('doing', doing);
  showCounters(status);
  showBead();
  showControls();
  showRig();
  showProtocol();
  showScreening();
}

/** The next answer may come from another run. */
function startAfresh() {
  counted = null;
  forgetTraces();
  element('knobs').replaceChildren();
}

function onFailure(error) {
  startAfresh();
  setAlarm(error instanceof Refusal ? `The run refuses: ${error.message}` :
                                      'The connection is lost, and what is shown is old. Trying again…',
           false);
}

function showTabs() {
  for (const panel of document.querySelectorAll('[data-tab]'))
    panel.hidden = document.querySelector(`[name=${panel.dataset.tab}]:checked`).value !== panel.id;
  showScreening();
}

element('view-tabs').onchange = element('side-tabs').onchange = showTabs;
showTabs();
startViewer(refresh);
startScreening(refresh);
startCharts();
startRig(refresh);
startProtocols(refresh);
startLists();
startBead();
startPlots();
startControls(refresh);
poll(250, refresh, onFailure);
poll(1000, async () => run.live && showCamera());
poll(1000, showLists);
poll(3000, showCalibrationFiles);
poll(3000, showProtocolNames);
poll(3000,
     async () => run.tethers =
         run.live && hasAxisFor('turns') ? (await call('GET', 'tethers')).tethers : run.tethers);
