// Asks before something that is hard to undo. The browser's own dialog would block Stop.
import {element, show} from './api.js';

let answer = () => {};

/** Resolves to whether the user chose the action. */
export function ask(text, action) {
  answer(false);
  show('question-text', text);
  show('yes', action);
  element('question').hidden = false;
  element('no').focus();
  return new Promise(resolve => answer = given => {
    element('question').hidden = true;
    resolve(given);
  });
}

element('yes').onclick = () => answer(true);
element('no').onclick = () => answer(false);
element('question').onkeydown = ({key}) => key === 'Escape' ? answer(false) : undefined;
