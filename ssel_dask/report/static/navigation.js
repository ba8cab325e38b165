// The address says which view is shown, so that Back and links work. The search box leads to any view.
const MOST_MATCHES = 6;
const TITLE = document.title;
const SCROLL_REST_MS = 200;
let homeFocus = null;
let shownHash = null;

async function navigate() {
  const [{ hash }, scroll] = [location, history.state?.scroll];
  const [home, detail] = [$("#home"), $("#detail")];
  const [kind, place] = hash.slice(1).split("/");
  const [items, view] =
    { response: [run.ranked, responseView], sample: [run.samples, sampleView] }[kind] ?? [];
  const item = place && items?.find(({ href }) => href === hash);
  $("#search .matches").hidden = true;
  if (item) await loadCells();
  if (hash !== location.hash) return;
  const returned = home.hidden && scroll != null;
  detail.replaceChildren();
  [home.hidden, detail.hidden] = [Boolean(item), !item];
  document.title = item ? `${item.name} · ssel-dask` : TITLE;
  if (item) {
    filled(detail, [neighbours(kind, items, items.indexOf(item)), view(item)]);
    detail.querySelector("h1").focus({ preventScroll: true });
  } else {
    restoreListings(home);
    if (returned) homeFocus?.focus({ preventScroll: true });
  }
  const section = !item && scroll == null && document.getElementById(kind);
  if (section) section.scrollIntoView();
  else scrollTo(0, scroll ?? 0);
  shownHash = hash;
}

/** The browser would restore the position before the view is drawn, so the page does it. */
function keepScroll() {
  const save = () => shownHash === location.hash && remember({ scroll: scrollY });
  let timer;
  history.scrollRestoration = "manual";
  addEventListener("scroll", () => {
    clearTimeout(timer);
    timer = setTimeout(save, SCROLL_REST_MS);
  });
  addEventListener("beforeunload", save);
  addEventListener("click", ({ target }) => {
    if (!target.closest("a")) return;
    if (!$("#home").hidden) homeFocus = document.activeElement;
    save();
  });
}

function neighbours(kind, items, at) {
  const step = (item, text) => item && html("a", { href: item.href, title: item.name }, text);
  return html(
    "nav.steps",
    { "aria-label": `Other ${kind}s` },
    html("a", { href: kind === "sample" ? "#samples" : "#verdicts" }, `← All ${kind}s`),
    step(items[at - 1], "‹ Previous"),
    step(items[at + 1], "Next ›"),
  );
}

function startSearch() {
  const [form, input, list] = [$("#search"), $("#search input"), $("#search .matches")];
  const all = [...run.ranked, ...run.samples];
  function suggest() {
    const found = input.value.trim() ? matching(all, input.value) : null;
    const entry = (item) =>
      html(
        "a",
        { href: item.href, tabindex: -1 }, // The arrow keys reach it, and Tab leaves the search.
        html("span", item.name, item.aliases && aliasOf(item)),
        html("small", item.pattern ? "response" : "sample"),
      );
    list.hidden = !found;
    list.replaceChildren();
    filled(
      list,
      found
        ? [
            found.slice(0, MOST_MATCHES).map(entry),
            found.length > MOST_MATCHES && note(`${whole(found.length - MOST_MATCHES)} more match.`),
            !found.length &&
              note(
                run.samples.length < run.rows
                  ? "Nothing matches among the samples that this file lists."
                  : "Nothing matches.",
              ),
          ]
        : [],
    );
  }
  input.oninput = input.onfocus = suggest;
  form.onsubmit = (event) => {
    event.preventDefault();
    list.querySelector("a")?.click();
  };
  form.onkeydown = (event) => {
    const stops = [input, ...list.querySelectorAll("a")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Escape") list.hidden = true;
    if (!step) return;
    event.preventDefault();
    stops[stops.indexOf(event.target) + step]?.focus();
  };
  form.addEventListener("focusout", ({ relatedTarget }) => (list.hidden ||= !form.contains(relatedTarget)));
  list.onclick = () => (list.hidden = true);
}

(async () => {
  await loadRun();
  await showHome();
  startSearch();
  keepScroll();
  addEventListener("hashchange", navigate);
  await navigate();
  document.body.removeAttribute("aria-busy");
})();
