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

export class Draft {
  // The fields of the saved form. They are unknown, and so empty, on a page that answers a refused save.
  #saved = [];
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
    this.#saved = fields.drawn(this.form);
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
    if (stored) this.#adopt(stored.fields);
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
      base: checksum(fields.visible(this.#saved)),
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
    this.#saved = fields.entered(this.form);
    this.#revision = undefined;
    this.#missing = [];
    delete this.form.dataset.unkept;
    this.#forget();
    this.#show(undefined);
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

  // A secret that the saved form already held is stored as `source`, the name of the field that it came in.
  #storable({ name, hidden, value, whole, label }) {
    const source = value === whole ? undefined : this.#saved.find((field) => field.whole === whole)?.name;
    const stillMissing = this.#missing.find((field) => field.name === name && field.value === whole);
    return { name, hidden, value, source, label: label ?? stillMissing?.label };
  }

  // Takes such secrets from the saved form again, unless that has changed and its fields may mean something else.
  #withSavedSecrets(stored) {
    const isSameBase = stored.base === checksum(fields.visible(this.#saved));
    return stored.fields.map((field) => {
      if (!field.source) return field;
      const isSource = (saved) => saved.name === field.source && saved.value === field.value && saved.whole !== saved.value;
      const sources = isSameBase ? this.#saved.filter(isSource) : [];
      return sources.length === 1 ? { ...field, value: sources[0].whole, label: undefined } : field;
    });
  }

  #show(notice) {
    this.#notice?.remove();
    this.#notice = notice;
    if (notice) notices.place(notice, this.form);
  }
}
