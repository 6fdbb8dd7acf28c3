// The template editor's folds and its placeholder picker. The server knows what a card says and what a
// step can read, so both ask it, sending the form as it stands.

async function ask(form, extra = {}) {
  const body = new URLSearchParams([...new FormData(form), ...Object.entries(extra)]);
  try {
    const answer = await fetch(form.getAttribute("action"), { method: "POST", body });
    return new DOMParser().parseFromString(await answer.text(), "text/html");
  } catch {
    form.dispatchEvent(new Event("htmx:sendError", { bubbles: true }));
    return null;
  }
}

// Folds

const remember = (fold) => (fold.querySelector(':scope > [name$=".open"]').value = fold.open);

document.addEventListener("toggle", ({ target }) => target.matches("[data-fold]") && remember(target), { capture: true });

// A card's one line, and what it lacks, follow its fields.
document.addEventListener("change", async ({ target }) => {
  const fold = target.closest("[data-fold]");
  const drawn = fold && (await ask(target.form));
  if (!drawn) return;
  for (const part of fold.querySelectorAll(":scope > summary > .gist, :scope > .fold-fields > .lacks")) {
    const fresh = drawn.getElementById(part.id);
    if (fresh && fresh.innerHTML !== part.innerHTML) part.replaceChildren(...fresh.childNodes);
  }
});

// The picker. The focus stays in the field, and what is typed there narrows the list.

const TEXTS = ".pickable > :is(input, textarea)";
// The left side of a comparison is one path, without braces.
const PATHS = '.comparison > [name$=".left"]';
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

function narrow() {
  const { field, start, list } = picking;
  const typed = field.matches(PATHS) ? field.value : field.value.slice(start, field.selectionEnd);
  if (field.selectionEnd < start || /[}\n]/.test(typed)) return close();
  if (!list) return;
  const wanted = typed.replace(/^\{+/, "").trim().toLowerCase();
  offers().forEach((offer) => (offer.hidden = !offer.dataset.path.toLowerCase().includes(wanted)));
  field.ariaExpanded = shown().length > 0;
  activate(shown().find((offer) => offer.dataset.path.toLowerCase() === wanted) ?? shown()[0]);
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

function choose({ dataset: { path } }) {
  const { field, start } = picking;
  const isBare = field.matches(PATHS);
  // Inside a placeholder, the rest of it is replaced too.
  const rest = field.value.startsWith("{{", start) && start < field.selectionEnd && field.value.slice(field.selectionEnd).match(/^[\w.-]*\}\}/);
  const end = isBare ? field.value.length : field.selectionEnd + (rest ? rest[0].length : 0);
  const text = isBare ? path : `{{${path}}}`;
  close();
  field.setSelectionRange(start, end);
  // The command keeps the field's undo history.
  if (!document.execCommand("insertText", false, text)) field.setRangeText(text, start, end, "end");
  close();
  if (!isBare && path.endsWith(".")) field.setSelectionRange(field.selectionEnd - 2, field.selectionEnd - 2);
}

function openAtCursor(field) {
  field.focus();
  field.setSelectionRange(field.selectionEnd, field.selectionEnd);
  open(field, field.matches(PATHS) ? 0 : field.selectionEnd);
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
  if (target === picking?.field) return;
  if (target.matches(PATHS)) open(target, 0);
  else if (target.matches(TEXTS) && target.value.slice(0, target.selectionEnd).endsWith("{{")) open(target, target.selectionEnd - 2);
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
