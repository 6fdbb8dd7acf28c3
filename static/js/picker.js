// The list of placeholders under a field, in a form with `data-picks`. The server knows what a field can read, so it is
// asked for the list. The focus stays in the field, and what is typed there narrows the list.

import { ask } from "./ask.js";

const TEXTS = '[data-picks] .pickable > :is(input, textarea):not([name$=".items"])';
// These take one path or pointer, without braces: the left side of a comparison, a mapping and a list to go through.
const PATHS = '[data-picks] input:is(.comparison > [name$=".left"], [name$=".pointer"], [name$=".items"])';
const STATE = ["role", "aria-expanded", "aria-controls", "aria-activedescendant"];

// `start` is where the text that a choice replaces begins.
let picking = null;

const offers = () => [...picking.list.querySelectorAll('[role="option"]')];
const shown = () => offers().filter((offer) => !offer.hidden);
const active = () => picking.list.querySelector('[aria-selected="true"]');

function close() {
  if (!picking) return;
  const { field, list, suggestions } = picking;
  picking = null;
  list?.remove();
  STATE.forEach((name) => field.removeAttribute(name));
  if (suggestions) field.setAttribute("list", suggestions);
}

function activate(offer) {
  offers().forEach((other) => (other.ariaSelected = other === offer));
  picking.field.setAttribute("aria-activedescendant", offer?.id ?? "");
  offer?.scrollIntoView({ block: "nearest" });
}

const typedSoFar = ({ field, start }) => (field.matches(PATHS) ? field.value : field.value.slice(start, field.selectionEnd));
// Where the last `|` outside quotes is, or -1.
const lastBar = (typed) => typed.replace(/"(?:[^"\\]|\\.)*"?/g, (quoted) => " ".repeat(quoted.length)).lastIndexOf("|");

// After a `|` the filters are offered, and before it the paths.
function narrow() {
  const { field, start, list } = picking;
  const typed = typedSoFar(picking);
  if (field.selectionEnd < start || /[}\n]/.test(typed)) return close();
  if (!list) return;
  const bar = lastBar(typed);
  const wanted = typed.slice(bar + 1).replace(/^\{+/, "").trim().toLowerCase();
  const textOf = ({ dataset }) => (bar < 0 ? dataset.path : dataset.filter?.split(":")[0])?.toLowerCase();
  offers().forEach((offer) => (offer.hidden = !textOf(offer)?.includes(wanted)));
  // A path that is whole, and that nothing else continues, needs no list. Enter then does what it does in any field.
  const isWhole = field.matches(PATHS) && bar < 0 && shown().length === 1 && textOf(shown()[0]) === wanted;
  if (isWhole) shown()[0].hidden = true;
  list.classList.toggle("of-filters", bar >= 0);
  field.ariaExpanded = shown().length > 0;
  const best = shown().find((offer) => textOf(offer) === wanted) ?? shown().find((offer) => textOf(offer).startsWith(wanted));
  activate(best ?? shown()[0]);
}

async function open(field, start) {
  close();
  // The browser's own suggestions would cover ours.
  const own = (picking = { field, start, suggestions: field.getAttribute("list") });
  field.removeAttribute("list");
  const list = (await ask(field.form, { pick: field.name }))?.getElementById("placeholders");
  if (picking !== own) return;
  if (!list) return close();
  picking.list = list;
  // Or the browser would make a tab stop of it, since it scrolls.
  list.tabIndex = -1;
  field.parentElement.append(list);
  if (field instanceof HTMLInputElement) field.role = "combobox";
  field.setAttribute("aria-controls", list.id);
  narrow();
  list.scrollIntoView({ block: "nearest" });
}

function replace(field, start, end, text) {
  close();
  field.setSelectionRange(start, end);
  // The command keeps the field's undo history.
  if (!document.execCommand("insertText", false, text)) field.setRangeText(text, start, end, "end");
  close();
}

function choose({ dataset: { path, filter } }) {
  const { field, start } = picking;
  const [isBare, typed, after] = [field.matches(PATHS), typedSoFar(picking), field.value.slice(field.selectionEnd)];
  if (filter) {
    const before = typed.slice(0, lastBar(typed)).trimEnd();
    const closing = isBare || /^[^{]*\}\}/.test(after) ? "" : "}}";
    replace(field, start, start + typed.length, `${before} | ${filter}${closing}`);
    // Its first argument is selected, ready to be typed over.
    const argument = /: "?([^"]*)/d.exec(filter)?.indices[1];
    const offset = start + before.length + " | ".length;
    if (argument) field.setSelectionRange(offset + argument[0], offset + argument[1]);
    return;
  }
  // Inside a placeholder, the rest of it is replaced too.
  const rest = field.value.startsWith("{{", start) && start < field.selectionEnd && after.match(/^[\w.*-]*\}\}/);
  const end = isBare ? field.value.length : field.selectionEnd + (rest ? rest[0].length : 0);
  replace(field, start, end, isBare ? path : `{{${path}}}`);
  if (!isBare && path.endsWith(".")) field.setSelectionRange(field.selectionEnd - 2, field.selectionEnd - 2);
}

// Where the placeholder that the cursor is in begins, or -1.
function openingBefore(field) {
  const before = field.value.slice(0, field.selectionEnd);
  return before.lastIndexOf("{{") > before.lastIndexOf("}}") ? before.lastIndexOf("{{") : -1;
}

function openAtCursor(field) {
  field.focus();
  field.setSelectionRange(field.selectionEnd, field.selectionEnd);
  const opening = openingBefore(field);
  open(field, field.matches(PATHS) ? 0 : opening < 0 ? field.selectionEnd : opening);
}

// A field that nobody has been in has its cursor at the start, where a placeholder is least wanted.
const visited = new WeakSet();
document.addEventListener("focusin", ({ target }) => visited.add(target));
document.addEventListener("focusout", ({ target }) => target === picking?.field && close());

document.addEventListener("mousedown", (event) => {
  if (event.target.closest("#placeholders, [data-pick]")) event.preventDefault();
});

document.addEventListener("click", ({ target }) => {
  const offer = target.closest('#placeholders [role="option"]');
  const field = target.closest("[data-pick]")?.previousElementSibling;
  if (offer) choose(offer);
  else if (field && field !== picking?.field) {
    if (!visited.has(field)) field.setSelectionRange(field.value.length, field.value.length);
    openAtCursor(field);
  } else if (target.matches(PATHS) && !target.value) openAtCursor(target);
  else if (!target.closest("#placeholders")) close();
});

document.addEventListener("input", ({ target }) => {
  if (target === picking?.field) narrow();
  if (target === picking?.field || target !== document.activeElement) return;
  if (target.matches(PATHS)) open(target, 0);
  else if (target.matches(TEXTS) && /(\{\{|\|)$/.test(target.value.slice(0, target.selectionEnd)) && openingBefore(target) >= 0) {
    open(target, openingBefore(target));
  }
});

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.isComposing || !target.matches(`${TEXTS}, ${PATHS}`)) return;
  if (target !== picking?.field) {
    if (!((key === " " && event.ctrlKey) || (key === "ArrowDown" && target.matches(PATHS)))) return;
    openAtCursor(target);
  } else if (key === "Escape") close();
  else if (["ArrowLeft", "ArrowRight", "Home", "End"].includes(key)) return close();
  // Enter ahead of the list would save the form.
  else if (!picking.list) return key === "Enter" && event.preventDefault();
  else if (!active()) return;
  else if (key === "Enter") choose(active());
  else if (key === "ArrowDown" || key === "ArrowUp") {
    const all = shown();
    activate(all.at((all.indexOf(active()) + (key === "ArrowUp" ? -1 : 1)) % all.length));
  } else return;
  event.preventDefault();
});
