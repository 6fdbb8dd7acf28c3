// The server refuses a save that would undo a later change. This offers to save both changes, by
// comparing the form as it was first drawn, as it is typed, and as the server draws it now.

const BOOKKEEPING = new Set(["csrf", "revision", "revisionFields", "drawnOn", "submission", "resend"]);
// What the automation editor sends for its tester, its backtest and its defaults. None of it is saved.
const UNSAVED = new Set(["test", "tested", "wholeLog", "default"]);
// What to call the groups that no one label stands for.
const GROUP_NAMES = new Map([
  ["when", "the sources and their filters"],
  ["onFailure", "the steps for a failed run"],
  ["env", "the variables"],
  ["argument", "the arguments"],
  ["stored", "the secrets"],
  ["optionsOf", "the inputs"],
]);
const CONTROLS = "input:not([type=hidden]), select, textarea";

const field = (form, name) => form.querySelector(`input[name="${name}"]`);
// A row's fields are named like `steps.0.id` or `inputs[0].name`.
const listOf = (name) => name.split(/[.[]/)[0];
const parse = (html) => new DOMParser().parseFromString(html, "text/html");

// A form's fields, in the groups that are taken whole from one side or the other. The rows of a
// list belong together, since they are known by their numbers. Each box in a set of boxes is alone.
function groupsOf(form) {
  const sets = [...form.querySelectorAll("input[type=checkbox]")].filter((box) => box.value !== "true");
  const isSet = (name) => name === listOf(name) && sets.some((box) => box.name === name);
  const groups = new Map();
  for (const [name, value] of new FormData(form)) {
    if (BOOKKEEPING.has(name) || UNSAVED.has(listOf(name))) continue;
    const group = isSet(name) ? `${name}=${value}` : listOf(name);
    if (!groups.has(group)) groups.set(group, []);
    groups.get(group).push([name, value]);
  }
  return groups;
}

// FNV-1a. Whether a card is open or folded is no change.
function digest(fields) {
  if (!fields) return undefined;
  let hash = 0x811c9dc5;
  for (const character of JSON.stringify(fields.filter(([name]) => !name.endsWith(".open")))) {
    hash = Math.imul(hash ^ character.codePointAt(0), 0x01000193);
  }
  return (hash >>> 0).toString(36);
}

function rememberFirstDrawing(form) {
  const revision = field(form, "revision");
  if (!revision || field(form, "revisionFields") || !form.querySelector(CONTROLS)) return;
  // A copy made from the markup holds what the server drew, whatever has been typed or restored since.
  const drawn = [...groupsOf(parse(form.outerHTML).forms[0])].map(([group, fields]) => [group, digest(fields)]);
  const value = JSON.stringify({ revision: revision.value, drawn });
  revision.after(Object.assign(document.createElement("input"), { type: "hidden", name: "revisionFields", value }));
}

function firstDrawing(form) {
  try {
    const { revision, drawn } = JSON.parse(field(form, "revisionFields").value);
    return revision === field(form, "revision").value ? new Map(drawn) : null;
  } catch {
    return null;
  }
}

// Says which groups to take from the other side, and which were changed on both.
function compare(first, mine, theirs, mayBeColumn) {
  const [taken, overlap] = [[], []];
  for (const group of new Set([...mine.keys(), ...theirs.keys()])) {
    const [own, other] = [digest(mine.get(group)), digest(theirs.get(group))];
    if (other === first.get(group) || other === own) continue;
    (own === first.get(group) ? taken : overlap).push(group);
  }
  // The columns of a table are repeated fields, which line up only if all come from one side.
  const repeats = (side, group) => (side.get(group) ?? []).filter(([name]) => name === group).length > 1;
  const isColumn = (group) => mayBeColumn(group) && (repeats(mine, group) || repeats(theirs, group));
  const editedTable = [...mine.keys()].some((group) => isColumn(group) && digest(mine.get(group)) !== first.get(group));
  const isStuck = (group) => editedTable && isColumn(group);
  return { taken: taken.filter((group) => !isStuck(group)), overlap: [...overlap, ...taken.filter(isStuck)] };
}

// The fields that turn the typed form into the merged one, as the button `resend` takes them.
function replacements(mine, theirs, taken) {
  const names = new Set(taken.flatMap((group) => [...(mine.get(group) ?? []), ...(theirs.get(group) ?? [])]).map(([name]) => name));
  const kept = [...mine].filter(([group]) => !taken.includes(group)).flatMap(([, fields]) => fields);
  const merged = [...kept, ...taken.flatMap((group) => theirs.get(group) ?? [])].filter(([name]) => names.has(name));
  return [...[...names].map((name) => ["without", name]), ...merged];
}

function labelOf(form, group) {
  const control = [...form.querySelectorAll(CONTROLS)].find(({ name }) => name === group);
  const label = control?.labels?.[0]?.cloneNode(true);
  label?.querySelector(".help")?.remove();
  return GROUP_NAMES.get(group) || label?.textContent.trim() || `the ${group.replace(/[A-Z]/g, " $&").toLowerCase()}`;
}

async function offerMerge(button) {
  const { form } = button;
  const first = firstDrawing(form);
  if (!first) return;
  const answer = await fetch(form.querySelector("[data-current]").href).catch(() => null);
  if (!answer?.ok) return;
  const isSame = (other) => other.getAttribute("action") === form.getAttribute("action");
  const current = [...parse(await answer.text()).forms].findLast(isSame);
  if (!current) return;
  const theirs = groupsOf(current);

  const update = () => {
    const mine = groupsOf(form);
    // A list repeats the hidden field that numbers its rows, and a switch has a hidden twin that says it is off.
    const mayBeColumn = (group) => [form, current].every((side) => !side.querySelector(`[type=hidden][name="${CSS.escape(group)}"]`));
    const { taken, overlap } = compare(first, mine, theirs, mayBeColumn);
    button.hidden = taken.length === 0;
    // A secret that they stored is not in their form, so one that is typed here may replace it.
    const keepsAll = overlap.length === 0 && ![...form.querySelectorAll("[type=password]")].some((secret) => secret.value);
    button.textContent = keepsAll ? "Save both changes" : "Save mine and keep their other changes";
    button.classList.toggle("button-primary", keepsAll);
    const note = form.querySelector("[data-overlap]");
    note.hidden = overlap.length === 0;
    const both = new Intl.ListFormat("en").format(new Set(overlap.map((group) => labelOf(form, group))));
    note.replaceChildren(
      Object.assign(document.createElement("b"), { textContent: `You both changed ${both}.` }),
      " Saving keeps your version, so all that they changed there is lost.",
    );

    const fields = new URLSearchParams(form.querySelector("[data-replace]").value);
    fields.set("revision", field(current, "revision").value);
    for (const [name, value] of replacements(mine, theirs, taken)) fields.append(name, value);
    button.value = fields.toString();
  };
  update();
  form.addEventListener("input", update);
  // A field can be set without an event.
  button.addEventListener("click", update, { capture: true });
}

const offered = new WeakSet();

function prepare() {
  document.querySelectorAll("form[method=post]").forEach(rememberFirstDrawing);
  for (const button of document.querySelectorAll("[data-merge]")) {
    if (offered.has(button)) continue;
    offered.add(button);
    button.closest(".conflict").scrollIntoView({ block: "nearest" });
    offerMerge(button);
  }
}

prepare();
document.addEventListener("htmx:afterSwap", prepare);

// The second click of a double click must not answer or close a question that the first has only just
// brought up, nor take the browser away from the answer to the first, which may show a secret once.
document.addEventListener(
  "click",
  (event) => {
    const choices = ":is(.conflict, #confirmation, #confirm) :is(a, button), form[method=post] .button-primary";
    const pressed = event.target instanceof HTMLDialogElement || event.target.closest?.(choices);
    if (event.detail < 2 || !pressed) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);
