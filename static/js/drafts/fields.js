// Reads a form into a list of fields, and puts such a list back.

import { labelOf, withoutSecrets } from "./secrets.js";

// Hidden fields that belong to one drawing of a form. A restored form takes them from its own page.
const OF_THE_PAGE = ["csrf", "submission", "drawnOn", "from", "next"];
// A form with one of these is drawn again by the server as it is filled in, so only the server can draw its draft.
const REDRAWS = "button:is([name=addRow], [name=removeRow], [name=add], [name=press], [name=redraw]), [data-autosubmit]";

const isTick = (control) => control.type === "checkbox" || control.type === "radio";
const isChoice = (control) => isTick(control) || control instanceof HTMLSelectElement;
const isHidden = (control) => control.type === "hidden";
const isOfThePage = (control) => isHidden(control) && OF_THE_PAGE.includes(control.name);
const namedControls = (form) => [...form.querySelectorAll(":is(input, select, textarea)[name]:enabled:not([type=search], [type=file])")];
const controlsOf = (form) => namedControls(form).filter((control) => !isOfThePage(control));

export const isRevision = (field) => field.hidden && field.name.startsWith("revision");
export const takesInput = (form) => controlsOf(form).some((control) => !isHidden(control));
export const isDrawnByServer = (form) => form.querySelector(REDRAWS) !== null;

function drawnValue(control) {
  if (control instanceof HTMLSelectElement) return (control.querySelector("option[selected]") ?? control.options[0])?.value ?? "";
  if (control.matches('[data-local-zone][value=""]')) return Intl.DateTimeFormat().resolvedOptions().timeZone;
  return isTick(control) ? control.value : control.defaultValue;
}

// `value` holds no secret. `whole` is the text with its secrets, and must never be stored.
function field(control, whole) {
  const [name, hidden] = [control.name, isHidden(control)];
  const value = isChoice(control) || isRevision({ name, hidden }) ? whole : withoutSecrets(control, whole);
  return { name, hidden, value, whole, label: value === whole || hidden ? undefined : labelOf(control) };
}

// The fields as they are now.
export function entered(form) {
  const sent = controlsOf(form).filter((control) => !isTick(control) || control.checked);
  return sent.map((control) => field(control, control.value));
}

// The fields as the server drew them.
export function drawn(form) {
  const sent = controlsOf(form).filter((control) => !isTick(control) || control.defaultChecked);
  return sent.map((control) => field(control, drawnValue(control)));
}

// What a person sees of the fields, as one text to compare.
export const visible = (fields) => JSON.stringify(fields.filter((one) => !one.hidden).map((one) => [one.name, one.value]));

export function fill(form, fields) {
  const values = Map.groupBy(fields.filter((one) => !one.hidden), (one) => one.name);
  for (const control of controlsOf(form).filter((one) => !isHidden(one))) {
    const own = values.get(control.name) ?? [];
    if (isTick(control)) control.checked = own.some((one) => one.value === control.value);
    else if (own.length) {
      const { value } = own.shift();
      if (!isChoice(control) || [...control.options].some((option) => option.value === value)) control.value = value;
    }
  }
}

// Lets previews follow the text that `fill` has put in.
export function announceChanges(form) {
  htmx.process(form);
  const changed = controlsOf(form).filter((control) => !isChoice(control) && control.value !== control.defaultValue);
  changed.forEach((control) => control.dispatchEvent(new Event("input", { bubbles: true })));
}

export function setHidden(form, fields) {
  for (const { name, value } of fields) {
    const input = form.elements[name] ?? form.appendChild(Object.assign(document.createElement("input"), { type: "hidden", name }));
    input.value = value;
  }
}

// Asks the server for the form with these fields in it. It saves nothing of such a request.
export async function redraw(form, fields) {
  const action = form.getAttribute("action");
  const sent = [...namedControls(form).filter(isOfThePage), ...fields, { name: "redraw", value: "true" }];
  const body = new URLSearchParams(sent.map(({ name, value }) => [name, value]));
  try {
    const answer = await fetch(action, { method: "POST", body, headers: { "HX-Request": "true" } });
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    return [...page.forms].find((other) => other.getAttribute("action") === action);
  } catch {
    return undefined;
  }
}
