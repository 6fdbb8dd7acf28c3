// Decides what a draft leaves out. Where a text may be a secret, it is treated as one.

const SECRET_NAME =
  /secret|passw|(api|access|private|signing).?key|(token|pwd|passphrase|credentials?|auth|authorization|cookie|signature|dsn|[-_](key|pat|pass))([-_\d]|$)/i;
const HARMLESS_HEADER = /^(accept|content-|user-agent$|cache-control$)|-version$/i;
const ONLY_PLACEHOLDERS = /^\s*((bearer|basic|token)\s+)?(\{\{[^{}]*\}\}[\s:]*)+$/i;

// Secrets inside a longer text. The first group, which is not secret, stays.
const SHAPES = [
  /()-----BEGIN [A-Z ]*PRIVATE KEY[^]*?(?:-----END [A-Z ]*-----|$)/g,
  /()\b(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|sk-|[sr]k_(?:live|test)_|whsec_|sg_|AKIA|AIza|ATATT|eyJ)[\w.+/=-]{8,}/g,
  /(\b(?:bearer|basic) +)(?=[a-z]*[\d_=+/])[\w.~+/=-]{6,}/gi,
  /(:\/\/)(?!\{\{|git@)[^\s/@]+@/g,
  /(hooks\.slack\.com\/\w+\/|\/api\/webhooks\/)[\w/-]+/g,
  /((?:secret|password|token|api[-_]?key|_key|authorization)"\s*:\s*")(?!(?:\w+ )?\{\{)(?:[^"\\]|\\.)+/gi,
  /((?:secret|passw(?:or)?d|token|api[-_]?key|_key|[?&](?:key|sig|signature|code))=["']?)(?!\{\{)[^\s&"']+/gi,
  /((?:password|[-_](?:secret|token|key)|authorization): *(?:(?:bearer|basic|token) +)?)(?!\{\{|(?:bearer|basic|token) )[^\s"']+/gi,
];

// Addresses, arguments and variables are where a token of no known shape gets pasted.
const TAKES_TOKENS = /^argument$|^env\.\d+\.value$|(^|\.)url$/;
const RANDOM_WORD = /[\w+=-]{24,}/g;
const isRandom = (word) => /\d/.test(word) && /[a-z]/i.test(word) && word.split(/[-_]/).some((part) => part.length >= 12);

// The name that the person gave to what the control holds, such as a header's, a variable's or a flag's.
function givenName(control) {
  const { name, form } = control;
  const [, row] = name.match(/^(.*)\.(?:value|default)$/) ?? [];
  if (row) return (form.elements[`${row}.name`] ?? form.elements[`${row}.left`])?.value?.trim();
  if (name !== "argument") return undefined;
  const all = [...form.querySelectorAll("[name=argument]")];
  return all[all.indexOf(control) - 1]?.value.match(/^--?[\w-]+$/)?.[0];
}

function isWhollySecret(control, value) {
  if (control.type === "password" || control.closest("[data-secret]")) return true;
  if (ONLY_PLACEHOLDERS.test(value)) return false;
  const given = givenName(control);
  if (/\.headers\.\d+\.value$/.test(control.name) && !HARMLESS_HEADER.test(given ?? "")) return true;
  return SECRET_NAME.test(given ? `_${given}` : control.name.split(".").pop());
}

// The control's text, less its secrets.
export function withoutSecrets(control, value) {
  if (!value || isWhollySecret(control, value)) return "";
  const text = SHAPES.reduce((rest, shape) => rest.replace(shape, "$1"), value);
  return TAKES_TOKENS.test(control.name) ? text.replace(RANDOM_WORD, (word) => (isRandom(word) ? "" : word)) : text;
}

// What to call the control when the person is asked to fill it again.
export const labelOf = (control) =>
  givenName(control) || control.labels?.[0]?.textContent.trim() || control.ariaLabel || control.name;
