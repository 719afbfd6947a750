// Whose each picture and plot is: those of a newly selected bead come late, or never if the camera is silent.
import {element} from './api.js';
import {run} from './run.js';

/** The views of any bead but the selected one are blank, and keep their room. */
export function blankOthers() {
  for (const view of document.querySelectorAll('[data-bead]'))
    view.style.visibility = view.dataset.bead === String(run.selected) ? '' : 'hidden';
}

export function drawnFor(bead, ...ids) {
  for (const id of ids) element(id).dataset.bead = bead;
  blankOthers();
}
