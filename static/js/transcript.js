// Merges the turns that a poll brings into the page. A transcript follows its end, unless the reader has scrolled up,
// is selecting, or has opened a fold that is in view.

const SLACK_PX = 8;

const numberOf = (turn) => Number(turn.dataset.number);

function isFollowed(list) {
  const selection = getSelection();
  const isInView = (fold) => fold.getBoundingClientRect().bottom > list.getBoundingClientRect().top;
  return (
    list.scrollHeight - list.scrollTop - list.clientHeight <= SLACK_PX &&
    (selection.isCollapsed || !selection.getRangeAt(0).intersectsNode(list)) &&
    ![...list.querySelectorAll("details[open]")].some(isInView)
  );
}

function replace(old, turn) {
  const counterpart = (fold) => turn.querySelector(`[data-part="${fold.dataset.part}"]`);
  for (const fold of old.querySelectorAll("details[open]")) counterpart(fold)?.setAttribute("open", "");
  const focused = old.contains(document.activeElement) && document.activeElement.closest("details");
  old.replaceWith(turn);
  if (focused) counterpart(focused)?.querySelector("summary").focus({ preventScroll: true });
}

function place(list, turn) {
  const others = [...list.children];
  const next = others.find((other) => numberOf(other) >= numberOf(turn));
  if (!next || numberOf(next) > numberOf(turn)) list.insertBefore(turn, next ?? null);
  else if (next.dataset.version !== turn.dataset.version) replace(next, turn);
  const isLeftOut = (other) => numberOf(other) >= Number(turn.dataset.coversFrom) && numberOf(other) < numberOf(turn);
  others.filter(isLeftOut).forEach((other) => other.remove());
}

function merge(panel, news) {
  const list = panel.querySelector(".turns");
  const follows = isFollowed(list);
  const topOf = (turn) => turn.getBoundingClientRect().top - list.getBoundingClientRect().top;
  const first = [...list.children].find((turn) => topOf(turn) + turn.offsetHeight > 0);
  const offset = first && topOf(first);

  const [total, newTotal] = [panel, news].map((part) => part.querySelector(".transcript-total"));
  if (total.textContent !== newTotal.textContent) total.textContent = newTotal.textContent;
  panel.querySelector(".transcript-cut").hidden &&= news.querySelector(".transcript-cut").hidden;
  panel.hidden = false;
  for (const turn of [...news.querySelector(".turns").children]) place(list, turn);

  // A turn further up may have grown or gone, so the first one in view is put back where it was.
  const same = first && list.querySelector(`[data-number="${first.dataset.number}"]`);
  if (follows) list.scrollTop = list.scrollHeight;
  else if (same) list.scrollTop += topOf(same) - offset;
}

function showLatestTurns() {
  for (const list of document.querySelectorAll(".turns")) list.scrollTop = list.scrollHeight;
}

document.addEventListener("htmx:oobAfterSwap", ({ detail: { target } }) => {
  if (target.id === "run-steps") showLatestTurns();
  if (target.id !== "transcript-news") return;
  for (const news of [...target.children]) {
    const panel = document.querySelector(`.timeline .transcript[data-position="${news.dataset.position}"]`);
    if (panel) merge(panel, news);
  }
  target.replaceChildren();
});

// A run that has ended is read from its start.
if (document.getElementById("poller")) showLatestTurns();
