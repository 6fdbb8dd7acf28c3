// Asks the server about a form as it stands, without saving it or drawing it again.

export async function ask(form, extra = {}) {
  const body = new URLSearchParams([...new FormData(form), ["redraw", "true"], ...Object.entries(extra)]);
  try {
    const answer = await fetch(form.getAttribute("action"), { method: "POST", body });
    return new DOMParser().parseFromString(await answer.text(), "text/html");
  } catch {
    form.dispatchEvent(new Event("htmx:sendError", { bubbles: true }));
    return null;
  }
}
