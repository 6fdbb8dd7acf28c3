// Keeps what is typed into any form as a draft, until it is saved or discarded. This file follows the page's
// events, and docs/interface.md has the rules.

import { Draft, keyOf } from "./draft.js";
import { takesInput } from "./fields.js";
import * as notices from "./notices.js";
import * as storage from "./storage.js";

const drafts = new WeakMap();
const dialog = document.getElementById("dialog");
// The address that the dialog's content came from. A form's answer has none.
let dialogAddress;

const here = () => location.pathname + location.search;
const isPost = (form) => form.getAttribute("method") === "post";
const actionOf = (form) => form.getAttribute("action");
const draftAt = (element) => drafts.get(element.closest?.("form"));

// A form that only asks for another page is kept too, if it is more than a filter or a set of choices.
const isKept = (form) =>
  !form.matches("[data-no-draft]") &&
  (isPost(form) ? takesInput(form) : form.matches(".form:has(input.input, textarea)"));

function attach(form, draft) {
  drafts.set(form, draft);
  // Or the browser's own memory of the form would compete with the draft after Back.
  form.setAttribute("autocomplete", "off");
}

function replace(old, form, draft) {
  old.replaceWith(form);
  if (draft) attach(form, draft);
  htmx.process(form);
  htmx.trigger(form, "htmx:load");
  attachNew();
}

// Gives each new form its draft. `continued` says whether one already shows the work, and takes it over if so.
function attachNew(continued = () => false) {
  for (const form of storage.user ? [...document.forms] : []) {
    if (drafts.has(form) || !isKept(form) || continued(form)) continue;
    const draft = new Draft(form, dialog.contains(form) ? dialogAddress : here());
    attach(form, draft);
    draft.open(replace);
  }
}

// Typing

function keep(draft) {
  if (!draft?.form.isConnected) return;
  draft.keep();
  if (dialog.contains(draft.form)) storage.tab.set("dialog", { page: here(), key: draft.key });
}

// On the window, so that whatever else a click does to the form has been done.
for (const type of ["input", "change", "click"]) {
  window.addEventListener(type, ({ target }) => keep(draftAt(target)));
}

window.addEventListener("beforeunload", (event) => {
  if ([...document.forms].some((form) => drafts.get(form)?.isAtRisk)) event.preventDefault();
});

// Cancel is a deliberate discard, unless it opens in another tab.
function discard(event) {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  const control = event.target.closest(".form-footer-start, [data-discard-draft]");
  if (control) draftAt(control)?.end();
}

document.addEventListener("click", discard, { capture: true });

// A button with a name asks for something else, such as another row, or else leads to another page once it has saved.
const isSave = (submitter) => Boolean(submitter) && !submitter.name;

// Forms that htmx sends

const requests = new WeakMap();

document.addEventListener("htmx:beforeSend", ({ target, detail }) => {
  const draft = draftAt(target);
  if (!draft || detail.requestConfig.verb !== "post") return;
  const submitter = detail.requestConfig.triggeringEvent?.submitter;
  // A save in another tab, or a sign-out, may have removed the draft.
  if (submitter) keep(draft);
  requests.set(detail.xhr, { draft, submitter, revision: draft.form.elements.revision?.value });
});

document.addEventListener("htmx:beforeOnLoad", ({ detail: { xhr } }) => {
  const request = requests.get(xhr);
  if (!request || xhr.status >= 300 || !(isSave(request.submitter) || xhr.getResponseHeader("HX-Redirect"))) return;
  request.draft.end();
  requests.delete(xhr);
});

document.addEventListener("htmx:afterSwap", ({ target, detail: { xhr, requestConfig } }) => {
  if (target.id === "dialog-body") dialogAddress = requestConfig.verb === "get" ? requestConfig.path : undefined;
  const { draft, submitter, revision } = requests.get(xhr) ?? {};
  if (!draft) return attachNew();
  if (draft.form.isConnected) {
    keep(draft);
    return attachNew();
  }
  requests.delete(xhr);
  const next = [...document.forms].find((form) => !drafts.has(form) && actionOf(form) === actionOf(draft.form));
  // A save can also answer with something else in the form's place, or with the form at a new revision.
  const isSaved = submitter && xhr.status < 300 && (!next || next.elements.revision?.value !== revision);
  if (isSaved) draft.end();
  else if (next) {
    attach(next, draft);
    draft.follow(next);
    keep(draft);
  }
  attachNew();
});

dialog?.addEventListener("close", () => storage.tab.remove("dialog"));

// Forms that the browser sends. Only the next page can tell what became of one.

window.addEventListener("submit", ({ target: form, submitter, defaultPrevented }) => {
  if (defaultPrevented) return;
  if (form.id === "sign-out") return storage.removeAll();
  const draft = drafts.get(form);
  if (!isPost(form)) return draft?.end();
  // The page that asks for a confirmation stands in for the form that it asks about.
  if (!storage.user && !form.elements.confirmed) return;
  keep(draft);
  if (draft) draft.isAtRisk = false;
  const key = draft?.key ?? keyOf(form, here());
  storage.tab.set("sent", { key, action: actionOf(form), address: here(), isSave: isSave(submitter) });
});

// Returns the key of the form that this page shows again as it was sent, if it does.
function settleSent() {
  const sent = storage.tab.get("sent");
  storage.tab.remove("sent");
  const [navigation] = performance.getEntriesByType("navigation");
  if (!sent || navigation.type !== "navigate") return undefined;
  const isAnswer = storage.user ? "answersForm" in document.body.dataset : location.pathname === sent.action;
  const isSaved = isAnswer ? sent.isSave && navigation.responseStatus < 300 : navigation.redirectCount > 0;
  if (isSaved && storage.user) storage.remove(sent.key);
  if (!isAnswer) return undefined;
  // A reload, Back or a new sign-in then opens the form's page, and sends nothing again.
  history.replaceState(null, "", sent.address + location.hash);
  return isSaved ? undefined : sent.key;
}

// Arriving

function reopenDialog() {
  const open = storage.tab.get("dialog");
  const address = open?.page === here() && storage.load(open.key)?.address;
  if (address) htmx.ajax("GET", address, "#dialog-body");
}

// A new thing can be begun in several ways, each with an address of its own.
function offerOtherDraft() {
  const shown = [...document.forms].map((form) => drafts.get(form)?.key);
  const isOther = ({ key, address }) =>
    !shown.includes(key) && [key, address].every((text) => text?.split("?")[0] === location.pathname);
  const other = storage.list().find(isOther);
  if (other) document.querySelector(".page-header")?.after(notices.elsewhere(other));
}

storage.sweep();
const answered = settleSent();

attachNew((form) => {
  if (keyOf(form, here()) !== answered) return false;
  const draft = new Draft(form, here());
  attach(form, draft);
  draft.resume();
  return true;
});

if (storage.user) {
  offerOtherDraft();
  document.addEventListener("htmx:load", reopenDialog, { once: true });
}
