// The control routes, and what every part of the page needs to show their answers.

export const element = id => document.getElementById(id);
export const colour = name => getComputedStyle(document.body).getPropertyValue(`--${name}`);

const LABELS = {
  exposure_us: 'Exposure, µs',
  gain: 'Gain',
  fps: 'Frames/s',
  magnet_mm: 'Magnet, mm',
  piezo_um: 'Piezo, µm'
};
/** For a camera's setting or an axis. */
export const labelFor = name => LABELS[name] ?? name;

export function made(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** Gives a list these options, and keeps the user's choice. */
export function offer(id, values) {
  const list = element(id);
  const choice = list.value;
  if (values.join('/') === [...list.options].map(option => option.value).join('/')) return;
  list.replaceChildren(...values.map(value => made('option', {value, selected: value === choice}, value)));
}

export function show(id, text) {
  // Leaving equal text alone lets it be selected.
  if (element(id).textContent !== text) element(id).textContent = text;
}

/** The run answered, and said no. */
export class Refusal extends Error {}

function fromNpy(buffer) {
  const start = 10 + new DataView(buffer).getUint16(8, true);
  const [, type, rows, columns] =
      new TextDecoder().decode(buffer.slice(10, start)).match(/([uf]\d)'.*\((\d+), (\d+)\)/);
  const Values = {u1: Uint8Array, u2: Uint16Array, f4: Float32Array, f8: Float64Array}[type];
  return {rows: Number(rows), columns: Number(columns), values: new Values(buffer, start)};
}

export async function call(method, route, body, patienceMs = 5000) {
  const {token} = sessionStorage;
  const response = await fetch(`api/${route}`, {
    method,
    body: body && JSON.stringify(body),
    headers: token ? {Authorization: `Bearer ${token}`} : {},
    signal: method === 'GET' ? AbortSignal.timeout(patienceMs) : null,
  });
  // A refusal can arrive after another token was typed, and says nothing about that one.
  if (response.status === 401 && token === sessionStorage.token && !element('login').open)
    element('login').showModal();
  if (response.headers.get('Content-Type').startsWith('text/')) return response.text();
  if (response.headers.get('Content-Type') !== 'application/json')
    return fromNpy(await response.arrayBuffer());
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Refusal(answer.error), {wasStopped: response.status === 409});
  return answer;
}

/** Repeats the work, with a pause after each time, so that a slow link or browser only lowers the rate. */
export async function poll(pauseMs, work, onFailure = () => {}) {
  for (;;) {
    if (!document.hidden) await work().catch(onFailure);
    await new Promise(resume => setTimeout(resume, pauseMs));
  }
}

let refusalTimer;

export function tell(text) {
  show('refusal', text);
  element('refusal').hidden = !text;
  clearTimeout(refusalTimer);
  refusalTimer = setTimeout(() => element('refusal').hidden = true, 10000);
}

/** Does what the user asked for, and says why if it cannot be done. */
export async function attempt(work) {
  tell('');
  try {
    await work();
  } catch (error) {
    if (!error.wasStopped) tell(error instanceof Refusal ? error.message : 'The run did not answer.');
  }
}

/** The same for a button or a form, which takes no second request meanwhile. */
export function on(id, event, work) {
  const control = element(id);
  control.addEventListener(event, async happening => {
    happening.preventDefault();
    if (control.ariaBusy) return;
    control.ariaBusy = 'true';
    await attempt(work);
    control.ariaBusy = null;
  });
}

element('token').form.onsubmit = () => sessionStorage.token = element('token').value.trim();
element('refusal').onclick = () => tell('');
