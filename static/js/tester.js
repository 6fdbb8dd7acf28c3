// The tester's result answers for the form as it was sent. It is shown in full, and goes when the form changes.

let hasChanged = false;
let isRevealing = false;

function outdate(form) {
  for (const result of form.querySelectorAll(".trial")) result.remove();
  form.querySelector("[data-outdated]")?.removeAttribute("hidden");
}

// The form's footer sticks to the bottom, and on a phone it wraps over several lines.
function reveal(result) {
  const footer = result.closest("form").querySelector(".form-footer");
  result.style.scrollMarginBottom = `${(footer?.offsetHeight ?? 0) + 16}px`;
  result.scrollIntoView({ block: "nearest" });
}

for (const type of ["input", "change"]) {
  document.addEventListener(type, ({ target }) => {
    if (!target.form?.querySelector("#test")) return;
    hasChanged = true;
    outdate(target.form);
  });
}

// Whoever scrolls or types has seen the result, and the page must not jump back to it.
for (const type of ["wheel", "touchmove", "pointerdown", "keydown"]) {
  document.addEventListener(type, () => (isRevealing = false), { passive: true });
}

document.addEventListener("htmx:beforeSend", ({ detail }) => {
  if (detail.elt.matches("form") && detail.elt.querySelector("#test")) hasChanged = false;
});

// The backtest arrives later. It pushes the result down and makes the footer taller, so each shift reveals it again.
const shifts = new ResizeObserver(() => {
  const result = document.querySelector(".trial[data-reveal]");
  if (result && isRevealing) reveal(result);
});

document.addEventListener("htmx:afterSettle", ({ target }) => {
  const result = document.querySelector(".trial[data-reveal]");
  if (!result) return;
  const form = result.closest("form");
  if (hasChanged) return outdate(form);
  isRevealing ||= target.contains(result);
  shifts.disconnect();
  for (const part of [form, ...form.querySelectorAll(".form-footer")]) shifts.observe(part);
});
