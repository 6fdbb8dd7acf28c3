// The server redraws a form from what was sent. What is entered while the answer is on its way
// is carried over to the new form, which would otherwise undo it.

const CONTROLS = "input[name]:not([type=hidden]), select[name], textarea[name]";

const isTick = (control) => control.type === "checkbox" || control.type === "radio";
const isChoice = (control) => isTick(control) || control instanceof HTMLSelectElement;
const entered = (control) => (isTick(control) ? control.checked : control.value);
const controlsOf = (form) => [...form.querySelectorAll(CONTROLS)];

// The controls that only their order tells apart from this one.
function alike(form, control) {
  const isAlike = (other) =>
    other.name === control.name && other.type === control.type && (!isTick(other) || other.value === control.value);
  return controlsOf(form).filter(isAlike);
}

function successor(form, control) {
  const action = form.getAttribute("action");
  const redrawn = [...document.forms].find((other) => other.getAttribute("action") === action);
  return redrawn && alike(redrawn, control)[alike(form, control).indexOf(control)];
}

const requests = new WeakMap();

document.addEventListener("htmx:beforeSend", ({ target, detail }) => {
  const form = target.closest("form[method=post]");
  if (!form) return;
  const sent = new Map(controlsOf(form).map((control) => [control, entered(control)]));
  requests.set(detail.xhr, { form, sent, carried: [] });
});

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const request = requests.get(detail.xhr);
  if (!request) return;
  const control = document.activeElement;
  request.focus = { control, start: control.selectionStart, end: control.selectionEnd };
});

document.addEventListener("htmx:afterSwap", ({ detail }) => {
  const request = requests.get(detail.xhr);
  if (!request) return;
  for (const [control, sent] of request.sent) {
    const next = !control.isConnected && entered(control) !== sent && successor(request.form, control);
    if (!next) continue;
    next[isTick(next) ? "checked" : "value"] = entered(control);
    request.carried.push(next);
    if (control !== request.focus.control) continue;
    request.focused = next;
    next.focus();
    if (typeof request.focus.start === "number") next.setSelectionRange(request.focus.start, request.focus.end);
  }
  request.sent.clear();
});

// By now htmx listens to the new form, and has given the focus to any `autofocus` in it.
document.addEventListener("htmx:afterSettle", ({ detail }) => {
  const request = requests.get(detail.xhr);
  if (!request) return;
  requests.delete(detail.xhr);
  request.focused?.focus();
  for (const control of request.carried.filter(isChoice)) {
    control.dispatchEvent(new Event("change", { bubbles: true }));
  }
});
