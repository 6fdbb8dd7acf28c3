// The template editor's folds, and the parts of it that follow its fields: each card's one line, what it lacks, and its preview.

import { ask } from "./ask.js";

const FOLLOWERS = "[data-fold] > summary > .gist, .lacks, [data-follows]";
const PAUSE_MS = 400;

const remember = (fold) => (fold.querySelector(':scope > [name$=".open"]').value = fold.open);

document.addEventListener("toggle", ({ target }) => target.matches("[data-fold]") && remember(target), { capture: true });

let timer;
let latest;

// Only those parts are replaced, so nothing that was typed meanwhile is touched.
async function follow(form) {
  clearTimeout(timer);
  if (!form.isConnected) return;
  const own = (latest = ask(form));
  const drawn = await own;
  if (!drawn || own !== latest || !form.isConnected) return;
  for (const part of form.querySelectorAll(FOLLOWERS)) {
    const fresh = drawn.getElementById(part.id);
    if (fresh && fresh.innerHTML !== part.innerHTML) part.replaceChildren(...fresh.childNodes);
  }
}

const isFollowed = (control) => control.form && control.closest("[data-fold], .example-choice");

document.addEventListener("change", ({ target }) => isFollowed(target) && follow(target.form));

// A placeholder is unfinished while its list is open, so the preview waits for that to close.
function followSoon(form) {
  clearTimeout(timer);
  timer = setTimeout(() => (form.querySelector("#placeholders:has([aria-selected=true])") ? followSoon(form) : follow(form)), PAUSE_MS);
}

document.addEventListener("input", ({ target }) => isFollowed(target) && followSoon(target.form));
