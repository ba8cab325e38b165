// The address says which view is shown, so that Back and links work. The search box leads to any view.
const MOST_MATCHES = 6;
const TITLE = document.title;
let homeScroll = 0;
let homeFocus = null;

async function navigate() {
  const { hash } = location;
  const [home, detail] = [$("#home"), $("#detail")];
  const [kind, place] = hash.slice(1).split("/");
  const [items, view] =
    { response: [run.ranked, responseView], sample: [run.samples, sampleView] }[kind] ?? [];
  const item = place && items?.find(({ href }) => href === hash);
  $("#search .matches").hidden = true;
  if (!item) {
    const returned = home.hidden && history.state?.left;
    [home.hidden, detail.hidden, document.title] = [false, true, TITLE];
    detail.replaceChildren();
    if (returned) {
      scrollTo(0, homeScroll);
      homeFocus?.focus({ preventScroll: true });
    } else document.getElementById(kind)?.scrollIntoView();
    return;
  }
  await loadCells();
  if (hash !== location.hash) return;
  detail.replaceChildren();
  filled(detail, [neighbours(kind, items, items.indexOf(item)), view(item)]);
  [home.hidden, detail.hidden, document.title] = [true, false, `${item.name} · ssel-dask`];
  scrollTo(0, 0);
  detail.querySelector("h1").focus({ preventScroll: true });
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

/** Before a link is followed from the first page, note where Back should return to. */
function leaveHome() {
  if ($("#home").hidden) return;
  [homeScroll, homeFocus] = [scrollY, document.activeElement];
  history.replaceState({ ...history.state, left: true }, "");
}

function startSearch() {
  const [form, input, list] = [$("#search"), $("#search input"), $("#search .matches")];
  const all = [...run.ranked, ...run.samples];
  function suggest() {
    const found = input.value.trim() ? matching(all, input.value) : null;
    const entry = (item) =>
      html(
        "a",
        { href: item.href },
        html("span", item.name),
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
  addEventListener("click", (event) => {
    if (event.target !== input) list.hidden = true;
    if (event.target.closest("a")) leaveHome();
  });
}

(async () => {
  await loadRun();
  await showHome();
  startSearch();
  addEventListener("hashchange", navigate);
  if (location.hash) await navigate();
  document.body.removeAttribute("aria-busy");
})();
