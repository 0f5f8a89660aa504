// Keyboard shortcuts. Most press a link or a button that the page already has.

import { inTurn, isWorking } from "./queue.js";

const rows = () => [...document.querySelectorAll("[data-row]")].filter(isShown);
export const currentRow = () => document.activeElement?.closest("[data-row]");
export const focusRow = (row) => row?.querySelector("a")?.focus();

const isShown = (row) => !row.closest("details:not([open])");
const named = (within, attribute, key) => within?.querySelector(`[${attribute}="${CSS.escape(key)}"]`);

// The current row, those after it, then those before it: who gets the focus when a row goes.
export function rowsFromCurrent() {
  const all = rows();
  const at = all.indexOf(currentRow());
  return at < 0 ? [] : [...all.slice(at), ...all.slice(0, at).reverse()];
}

function step(by) {
  const all = rows();
  const at = all.indexOf(currentRow());
  focusRow(at < 0 ? all[0] : all[at + by]);
}

const COMMANDS = {
  j: () => step(1),
  k: () => step(-1),
  "/": () => document.getElementById("search")?.focus(),
  n: () => document.getElementById("note")?.focus(),
  b: () => document.getElementById("task")?.focus(),
  u: () => document.dispatchEvent(new Event("undo")),
  "?": () => document.getElementById("keys").togglePopover(),
};

let isGoing = false;

function commandFor(event) {
  const { key } = event;
  const wasGoing = isGoing;
  isGoing = key === "g";
  if (!wasGoing && key in COMMANDS) return key === "u" && event.repeat ? null : COMMANDS[key];
  const control = wasGoing
    ? named(document, "data-go", key)
    : named(currentRow(), "data-row-press", key) ?? named(document, "data-press", key);
  // A held key must not settle one row after another.
  return control && !event.repeat ? () => press(control) : null;
}

function press(control) {
  control.click();
  if (control.matches("details[open] > summary")) control.parentNode.querySelector("input[required]")?.focus();
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const field = event.target.closest("input, textarea, select");
  if (event.key === "Escape") {
    if (field) field.blur();
    else document.getElementById("notice").replaceChildren();
    return;
  }
  if (field) return;
  if (isWorking() && event.key.length === 1) {
    event.preventDefault();
    return inTurn(() => commandFor(event)?.());
  }
  const command = commandFor(event);
  if (command) {
    event.preventDefault();
    command();
  }
});
