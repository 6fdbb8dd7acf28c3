// The draft of one form. It outlives the form's element, which the server replaces at each redraw.

import * as fields from "./fields.js";
import * as notices from "./notices.js";
import * as storage from "./storage.js";

// One address can serve many forms, such as a setting for each team, so the query that opened the form is part of its key.
export function keyOf(form, address) {
  const query = new URLSearchParams(address && new URL(address, location).search);
  query.sort();
  return `${form.getAttribute("action")}?${new URLSearchParams([...query].filter(([, value]) => value))}`;
}

const checksum = (text) => [...text].reduce((sum, character) => (Math.imul(sum, 31) + character.codePointAt(0)) | 0, 0);

// The secrets that a saved form holds, by a name made from the other fields of their row, such as a step or a variable.
// So a secret is found again after other rows have changed or moved, and is never put into a row that has changed.
function secretsIn(saved) {
  const rowOf = ({ name }) => name.match(/^[^.[]+(\.\d+|\[\d+\])\./)?.[0] ?? name;
  const secrets = new Map();
  for (const [row, own] of Map.groupBy(saved.filter((field) => !field.hidden), rowOf)) {
    const likeness = checksum(JSON.stringify(own.map(({ name, value }) => [name.slice(row.length), value])));
    for (const field of own.filter(({ value, whole }) => value !== whole)) {
      let count = 0;
      const source = () => `${row.split(/[.[]/)[0]} ${likeness} ${count}`;
      while (secrets.has(source())) count++;
      secrets.set(source(), field);
    }
  }
  return secrets;
}

export class Draft {
  // The fields of the saved form. They are unknown, and so empty, on a page that answers a refused save.
  #saved = [];
  // The secrets of the saved form. A draft holds their names in their place.
  #secrets = new Map();
  // The revision that the work was typed against. A conflict does not move it on.
  #revision;
  // The fields that came back without their secret.
  #missing = [];
  #isStored = false;
  #notice;

  // `address` is the page or the dialog that shows the form.
  constructor(form, address) {
    this.form = form;
    this.address = address;
    this.key = keyOf(form, address);
  }

  // Starts on a form that shows what is saved, and brings back the draft if there is one. `replace` puts another
  // element in the form's place, and is told the draft that goes on in it, if any.
  async open(replace) {
    this.#startFrom(fields.drawn(this.form));
    const stored = storage.load(this.key);
    if (!stored) return;
    if (fields.visible(stored.fields) === fields.visible(this.#saved)) return storage.remove(this.key);
    const [original, restored] = [this.form.cloneNode(true), this.#withSavedSecrets(stored)];
    const discard = () => {
      this.end();
      replace(this.form, original, undefined);
      original.querySelector(":is(input, select, textarea):not([type=hidden])")?.focus();
    };

    if (fields.isDrawnByServer(this.form)) {
      const { form } = this;
      form.inert = true;
      const redrawn = await fields.redraw(form, restored);
      form.inert = false;
      if (!form.isConnected) return;
      if (!redrawn) return this.#show(notices.notRestored(discard));
      fields.setHidden(redrawn, restored.filter(fields.isRevision));
      this.form = redrawn;
      replace(form, redrawn, this);
    } else {
      fields.fill(this.form, restored);
      fields.setHidden(this.form, restored.filter(fields.isRevision));
    }
    this.#adopt(restored);
    fields.announceChanges(this.form);
    this.#show(notices.restored(stored.at, this.#missing.map((field) => field.label), discard));
  }

  // Goes on with the form that a plain POST was answered with, which already shows the work.
  resume() {
    const stored = storage.load(this.key);
    if (stored) {
      const shown = fields.entered(this.form);
      for (const { name, value, source } of stored.fields.filter((field) => field.source)) {
        const same = shown.filter((field) => field.name === name && field.value === value);
        if (same.length === 1) this.#secrets.set(source, same[0]);
      }
      this.#adopt(stored.fields.filter((field) => !field.source));
    }
    this.keep();
  }

  // Goes on with the form that htmx has put in the old one's place.
  follow(form) {
    this.form = form;
    if (this.#notice) this.#show(this.#notice);
    this.keep();
  }

  // Stores the form as it is, unless it shows just what is saved.
  keep() {
    if (this.form.inert) return;
    const entered = fields.entered(this.form).map((field) => this.#storable(field));
    this.form.toggleAttribute("data-unkept", entered.some((field) => field.label && !field.source));
    if (fields.visible(entered) === fields.visible(this.#saved)) {
      if (this.#isStored) this.#forget();
      return;
    }
    this.#revision ??= entered.filter(fields.isRevision);
    const draft = {
      key: this.key,
      address: this.address,
      fields: [...entered.filter((field) => !fields.isRevision(field)), ...this.#revision],
    };
    this.#isStored = true;
    const [wasAtRisk, isAtRisk] = [this.isAtRisk, !storage.store(draft)];
    this.isAtRisk = isAtRisk;
    if (isAtRisk) this.form.dataset.unkept = "";
    if (isAtRisk !== Boolean(wasAtRisk)) this.#show(isAtRisk ? notices.notKept() : undefined);
  }

  // After a save or a discard. What the form shows then is no longer unsaved work.
  end() {
    this.#startFrom(fields.entered(this.form));
    this.#revision = undefined;
    this.#missing = [];
    delete this.form.dataset.unkept;
    this.#forget();
    this.#show(undefined);
  }

  #startFrom(saved) {
    this.#saved = saved;
    this.#secrets = secretsIn(saved);
  }

  #forget() {
    storage.remove(this.key);
    this.#isStored = this.isAtRisk = false;
  }

  #adopt(restored) {
    this.#isStored = true;
    this.#revision = restored.filter(fields.isRevision);
    this.#missing = restored.filter((field) => field.label);
  }

  // A secret that the saved form already held is stored as `source`, its name among the saved ones.
  #storable({ name, hidden, value, whole, label }) {
    const same = value === whole ? [] : [...this.#secrets].filter(([, secret]) => secret.whole === whole);
    const [source] = same.find(([, secret]) => secret.name === name) ?? same[0] ?? [];
    const stillMissing = this.#missing.find((field) => field.name === name && field.value === whole);
    return { name, hidden, value, source, label: label ?? stillMissing?.label };
  }

  // Takes such secrets from the saved form again, as they are now.
  #withSavedSecrets(stored) {
    const found = (field) => ({ ...field, value: this.#secrets.get(field.source).whole, label: undefined });
    return stored.fields.map((field) => (this.#secrets.has(field.source) ? found(field) : field));
  }

  #show(notice) {
    this.#notice?.remove();
    this.#notice = notice;
    if (notice) notices.place(notice, this.form);
  }
}
