// Where drafts are kept: in this browser, under the id of the user who typed them.

const LIFE_MS = 7 * 24 * 60 * 60 * 1000;
const MAX_DRAFTS = 50;
const MAX_CHARACTERS = 500_000;

// Several installations can share one origin, each under its own path.
const INSTALLATION = `sluicegate ${new URL("../../..", import.meta.url).pathname}`;
const ALL = `${INSTALLATION} draft `;

export const user = document.body.dataset.user;
const OWN = `${ALL}${user} `;

// A browser can refuse its storage, or run out of it.
function attempt(action) {
  try {
    return action();
  } catch {
    return undefined;
  }
}

const read = (name) => attempt(() => JSON.parse(localStorage.getItem(name))) ?? undefined;
const names = (prefix) => attempt(() => Object.keys(localStorage).filter((name) => name.startsWith(prefix))) ?? [];
const erase = (name) => attempt(() => localStorage.removeItem(name));

export const load = (key) => read(OWN + key);
export const remove = (key) => erase(OWN + key);
export const removeAll = () => names(ALL).forEach(erase);

// This user's drafts, newest first.
export const list = () => names(OWN).map(read).filter(Boolean).sort((a, b) => b.at - a.at);

// Says whether the draft was stored. The oldest ones make room for it.
export function store(draft) {
  const [name, text] = [OWN + draft.key, JSON.stringify({ ...draft, at: Date.now() })];
  if (text.length > MAX_CHARACTERS) return false;
  // Looking at a draft is not working on it, so its time stays.
  if (JSON.stringify(read(name)?.fields) === JSON.stringify(draft.fields)) return true;
  const write = () => attempt(() => (localStorage.setItem(name, text), true));
  if (names(OWN).includes(name) && write()) return true;
  const others = list().filter((other) => other.key !== draft.key);
  while (others.length >= MAX_DRAFTS || !write()) {
    if (!others.length) return false;
    remove(others.pop().key);
  }
  return true;
}

// Removes the drafts that have expired, and those of anyone but the user who is signed in.
export function sweep() {
  for (const name of names(ALL)) {
    const isAlive = Date.now() - read(name)?.at < LIFE_MS;
    if (!isAlive || (user && !name.startsWith(OWN))) erase(name);
  }
}

// Notes that this tab leaves for its next page. They hold addresses, and nothing that was typed.
export const tab = {
  get: (note) => attempt(() => JSON.parse(sessionStorage.getItem(`${INSTALLATION} ${note}`))),
  set: (note, value) => attempt(() => sessionStorage.setItem(`${INSTALLATION} ${note}`, JSON.stringify(value))),
  remove: (note) => attempt(() => sessionStorage.removeItem(`${INSTALLATION} ${note}`)),
};
