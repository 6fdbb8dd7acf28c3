// What a page says about its drafts.

const when = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

function notice(kind, text, action) {
  const element = document.getElementById(`draft-${kind}`).content.firstElementChild.cloneNode(true);
  element.classList.add("draft-notice", "notice-wraps");
  element.querySelector(".notice-text").textContent = text;
  action?.classList.add("button", "button-small");
  if (action) element.append(action);
  return element;
}

const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
const discardButton = (onclick) => element("button", { type: "button", textContent: "Discard draft", onclick });

export function restored(at, missing, discard) {
  const again = missing.length ? ` Secrets are never kept, so check and fill in again: ${[...new Set(missing)].join(", ")}.` : "";
  return notice(again ? "warn" : "info", `Restored your unsaved draft from ${when.format(at)}.${again}`, discardButton(discard));
}

export const notRestored = (discard) =>
  notice("warn", "Your unsaved draft could not be restored. Reload to try again. Typing here replaces it.", discardButton(discard));

export const notKept = () => notice("warn", "This browser cannot keep this form as a draft, so save it before you leave.");

export const elsewhere = ({ at, address }) =>
  notice("info", `You have another unsaved draft here, from ${when.format(at)}.`, element("a", { href: address, textContent: "Open draft" }));

// A form that is one row of controls has no room for a notice inside it.
export function place(notice, form) {
  if (form.matches(".form, .stack")) form.prepend(notice);
  else form.before(notice);
}
