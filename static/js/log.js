// A log follows its end, unless the reader has scrolled up or is selecting in it.

const SLACK_PX = 8;
const MOST_CHARACTERS = 1_000_000;

const isAtEnd = (log) => log.scrollHeight - log.scrollTop - log.clientHeight <= SLACK_PX;
const isSelected = (log) => !getSelection().isCollapsed && getSelection().getRangeAt(0).intersectsNode(log);

function follow(log) {
  // The oldest pieces go, so that a command which prints for hours does not slow the page.
  let excess = log.textContent.length - MOST_CHARACTERS;
  while (excess > 0 && log.childElementCount > 1) {
    excess -= log.firstElementChild.textContent.length;
    log.firstElementChild.remove();
    log.firstElementChild.classList.add("log-after-gap");
  }
  log.scrollTop = log.scrollHeight;
}

const following = new WeakSet();

document.addEventListener("htmx:oobBeforeSwap", ({ detail: { target } }) => {
  if (target.matches(".log > pre") && isAtEnd(target) && !isSelected(target)) following.add(target);
});

document.addEventListener("htmx:oobAfterSwap", ({ detail: { target } }) => {
  if (following.delete(target)) follow(target);
  if (target.id === "run-steps") target.querySelectorAll(".log > pre").forEach(follow);
});

document.querySelectorAll(".log > pre").forEach(follow);
