// Pages are whole without this script. It adds filters, live progress and printing with findings and rates open.

/** Hides the items of a list that its form's fields rule out. @param {HTMLFormElement} form */
function applyFilter(form) {
  const fields = [...new FormData(form)].map(([name, value]) => [name, String(value)]).filter(([, value]) => value);
  /** @type {NodeListOf<HTMLElement>} */
  const items = document.querySelectorAll(`#${form.dataset.filters} > details`);
  for (const item of items) {
    item.hidden = !fields.every(([name, value]) =>
      name === "text"
        ? item.textContent?.toLowerCase().includes(value.toLowerCase())
        : item.dataset[name]?.split("\n").includes(value),
    );
  }
  const output = form.querySelector("output");
  if (output) output.value = `${[...items].filter((item) => !item.hidden).length} of ${items.length}`;
}

/** Follows a link into the findings: sets the filter that it names, and opens what it points at. @param {HTMLAnchorElement} link */
function reveal(link) {
  const form = document.querySelector("form[data-filters=finding-list]");
  if (!(form instanceof HTMLFormElement)) return;
  form.reset();
  for (const select of form.querySelectorAll("select")) select.value = link.dataset[select.name] ?? "";
  applyFilter(form);
  const target = document.getElementById(link.hash.slice(1));
  if (target instanceof HTMLDetailsElement) target.open = true;
}

/** Swaps in the server's newest figures until no run on the page is going. */
async function refresh() {
  const response = await fetch(location.href.split("#")[0]).catch(() => undefined);
  if (response?.ok) {
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("[data-live]");
    if (!fresh) return location.reload();
    const live = document.querySelector("[data-live]");
    if (!live?.contains(document.activeElement)) live?.replaceWith(fresh);
  }
  setTimeout(refresh, 1500);
}

for (const form of document.forms) {
  if (!form.dataset.filters) continue;
  form.hidden = false;
  form.addEventListener("input", () => applyFilter(form));
  form.addEventListener("submit", (event) => event.preventDefault());
  applyFilter(form);
}

document.addEventListener("click", ({ target }) => {
  const link = target instanceof Element && target.closest("a[data-reveal]");
  if (link instanceof HTMLAnchorElement) reveal(link);
});

addEventListener("beforeprint", () => {
  /** @type {NodeListOf<HTMLDetailsElement>} */
  const closed = document.querySelectorAll("details:not([open], .case, .framework)");
  for (const details of closed) details.open = true;
  addEventListener("afterprint", () => closed.forEach((details) => (details.open = false)), { once: true });
});

if (document.querySelector("[data-live]")) setTimeout(refresh, 1500);
