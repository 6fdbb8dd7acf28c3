// Conveniences on top of pages that work without them. Listeners are delegated, so swapped-in
// markup needs no set-up. docs/interface.md lists the attributes.

const byId = (id) => document.getElementById(id);

function on(type, selector, handle, options) {
  const listener = (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  };
  document.addEventListener(type, listener, options);
}

// Alerts

const alerts = byId("alerts");

function showAlert(message) {
  const notice = byId("alert-template").content.cloneNode(true);
  notice.querySelector(".notice-text").textContent = message;
  alerts.replaceChildren(notice);
}

function showConnectionAlert(message) {
  showAlert(message);
  alerts.firstElementChild.dataset.untilReconnected = "";
}

on("click", "[data-dismiss]", (button) => button.closest(".notice").remove());

document.addEventListener("htmx:sendError", () => {
  showConnectionAlert("Sluicegate could not be reached. Check your connection and try again.");
});

// A server error that names no target is a proxy's page, which must not replace part of ours.
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (detail.xhr.status < 500 || detail.xhr.getResponseHeader("HX-Retarget")) return;
  detail.shouldSwap = false;
  showConnectionAlert(`The server answered with error ${detail.xhr.status}. Try again in a moment.`);
});

document.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (detail.successful) alerts.querySelector("[data-until-reconnected]")?.remove();
});

// Dialogs

const dialog = byId("dialog");
const dialogBody = byId("dialog-body");

function ask(question, label, isDangerous, proceed) {
  const prompt = byId("confirm");
  const accept = byId("confirm-accept");
  byId("confirm-question").textContent = question;
  accept.textContent = label;
  accept.classList.toggle("button-danger", isDangerous);
  accept.onclick = () => {
    prompt.close();
    proceed();
  };
  prompt.showModal();
}

// What was entered stays as a draft. The drafts mark a form that holds something they cannot keep, such as a secret.
function dismiss(open) {
  if (!open.querySelector("[data-unkept]")) open.close();
  else ask("Some of what you entered cannot be kept as a draft. Close anyway?", "Close", true, () => open.close());
}

document.addEventListener("keydown", (event) => {
  if (event.key !== "Escape" || event.isComposing || !dialog?.open || byId("confirm").open) return;
  event.preventDefault();
  dismiss(dialog);
});

document.addEventListener("htmx:afterSwap", ({ target }) => {
  if (!dialogBody?.contains(target)) return;
  dialog.ariaLabel = dialogBody.querySelector("h1, h2")?.textContent ?? null;
  if (!dialog.open) {
    // Everything outside a modal dialog is inert and covered, so the alerts move in with it.
    dialog.append(alerts);
    dialog.showModal();
  }
  if (target === dialogBody) dialogBody.scrollTop = 0;
});

dialog?.addEventListener("close", () => {
  document.body.append(alerts);
  // Stops any polling inside, and leaves no secret in the page.
  dialogBody.replaceChildren();
});

document.addEventListener("close-dialog", () => dialog?.close());

on("click", "dialog [data-close]", (button, event) => {
  event.preventDefault();
  dismiss(button.closest("dialog"));
});

// The press must start on the backdrop too, or dragging a selection out would close the dialog.
let pressed = null;
document.addEventListener("pointerdown", ({ target }) => (pressed = target));
document.addEventListener("click", ({ target }) => {
  if (target === pressed && target instanceof HTMLDialogElement) dismiss(target);
});

// Forms

let confirmedForm = null;

function confirmSubmit(form, event) {
  const { submitter } = event;
  const source = submitter?.dataset.confirm ? submitter : form;
  if (!source.dataset.confirm || form === confirmedForm) return;
  event.preventDefault();
  event.stopPropagation();

  const isDangerous = submitter?.classList.contains("button-danger") ?? false;
  ask(source.dataset.confirm, source.dataset.confirmLabel ?? "Confirm", isDangerous, () => {
    confirmedForm = form;
    form.requestSubmit(submitter);
    confirmedForm = null;
  });
}

// Captured, so that it runs before htmx sees the submission.
on("submit", "form", confirmSubmit, { capture: true });

const TYPING_PAUSE_MS = 250;
const isLiveSearch = (control) => control.type === "search" && control.form?.hasAttribute("hx-get");
let typing;

on("change", "[data-autosubmit]", (_, { target }) => {
  if (!isLiveSearch(target)) target.form?.requestSubmit();
});

on("input", "[data-autosubmit]", (_, { target }) => {
  if (!isLiveSearch(target)) return;
  clearTimeout(typing);
  typing = setTimeout(() => target.form.requestSubmit(), TYPING_PAUSE_MS);
});

document.addEventListener("htmx:afterSettle", ({ target, detail }) => {
  if (detail.xhr?.status === 422) target.querySelector('[aria-invalid="true"]')?.focus();
});

document.addEventListener("htmx:afterSettle", ({ target }) => {
  target.querySelector("[data-reveal]")?.scrollIntoView({ block: "nearest" });
});

on("keydown", "[data-enter] input", (input, event) => {
  if (event.key !== "Enter" || event.isComposing) return;
  event.preventDefault();
  byId(input.closest("[data-enter]").dataset.enter).click();
});

// Searching

function focusSearch(search) {
  // On a phone the box for everything is in the closed menu.
  if (!search.checkVisibility()) byId("sidebar").showPopover();
  search.focus();
  search.select();
}

// `/` is for the page's own list if it has one, and Ctrl+K or ⌘K always for everything.
document.addEventListener("keydown", (event) => {
  const isModified = event.ctrlKey || event.metaKey;
  const everything = dialog?.open ? null : byId("search-everything");
  let search = null;
  if (event.key === "k" && isModified && !event.shiftKey && !event.altKey) search = everything;
  else if (event.key === "/" && !isModified && !event.target.closest("input, textarea, select")) {
    search = (dialog?.open ? dialog : byId("main"))?.querySelector('input[type="search"]') ?? everything;
  }
  if (!search) return;
  event.preventDefault();
  focusSearch(search);
});

function fill(input, value) {
  input.value = value;
  input.dispatchEvent(new Event("input", { bubbles: true }));
}

on("click", "[data-fill]", (button) => fill(byId(button.dataset.fill), button.value));

document.addEventListener("htmx:load", ({ target }) => {
  for (const input of target.querySelectorAll('[data-local-zone][value=""]')) {
    fill(input, Intl.DateTimeFormat().resolvedOptions().timeZone);
  }
});

// Copying

const COPIED_MS = 1600;

async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // Over plain HTTP there is no clipboard object, but the older command still works.
    const fill = (event) => {
      event.clipboardData.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", fill);
    const copied = document.execCommand("copy");
    document.removeEventListener("copy", fill);
    return copied;
  }
}

on("click", "[data-copy]", async (button) => {
  const code = button.closest(".code")?.querySelector("code");
  if (!(await copy(button.dataset.copy || code.textContent))) {
    showAlert("The browser did not allow copying. Select the text and copy it.");
    return;
  }
  const label = button.querySelector("[aria-live]");
  button.dataset.copied = "";
  if (label) label.textContent = "Copied";
  setTimeout(() => {
    delete button.dataset.copied;
    if (label) label.textContent = "Copy";
  }, COPIED_MS);
});

// Times

const exactTime = new Intl.DateTimeFormat(undefined, { dateStyle: "full", timeStyle: "long" });

const clockParts = { month: "short", day: "numeric", hour: "numeric", minute: "2-digit", second: "2-digit" };
const thisYear = new Intl.DateTimeFormat(undefined, clockParts);
const otherYear = new Intl.DateTimeFormat(undefined, { ...clockParts, year: "numeric" });

function onTheClock(instant) {
  return (instant.getFullYear() === new Date().getFullYear() ? thisYear : otherYear).format(instant);
}

function localizeTimes() {
  for (const holder of document.querySelectorAll("[data-title-times]")) {
    holder.title = holder.title.replace(/(\d{4}-\d\d-\d\d) (\d\d:\d\d:\d\d) UTC/g, (text, day, time) => {
      const instant = new Date(`${day}T${time}Z`);
      return Number.isNaN(instant.getTime()) ? text : onTheClock(instant);
    });
  }
  for (const time of document.querySelectorAll("time[datetime]:not([data-local])")) {
    const instant = new Date(time.dateTime);
    if (Number.isNaN(instant.getTime())) continue;
    time.title = exactTime.format(instant);
    if ("clock" in time.dataset) time.textContent = onTheClock(instant);
    time.dataset.local = "";
  }
}

localizeTimes();
for (const name of ["htmx:afterSwap", "htmx:afterSettle"]) document.addEventListener(name, localizeTimes);

// Polling

// htmx keeps the timer running, so polling resumes by itself when the tab is shown again.
on("htmx:beforeRequest", '[hx-trigger*="every "]', (poller, event) => {
  if (event.target !== poller) return;
  if (document.hidden) event.preventDefault();
  else document.body.dispatchEvent(new Event("polled"));
});

// A poll must not replace the form that a question is being asked about.
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (byId("confirm").open && detail.requestConfig.elt.matches('[hx-trigger*="every "]')) detail.shouldSwap = false;
});
