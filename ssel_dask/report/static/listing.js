// Every table that can be searched, filtered, sorted and paged.
const MOST_PRINTED = 10_000;
const collator = new Intl.Collator("en", { numeric: true });
const listings = new WeakMap();
let printing = false;

/** The parts of a key may be typed with commas between them. */
const folded = (text) =>
  text
    .trim()
    .toLowerCase()
    .replace(/\s*[|,]\s*/g, "|");

/** By name or alias. Exact matches come first, then those that start with the text. */
function matching(items, text) {
  const wanted = folded(text);
  if (!wanted) return items;
  const tiers = [[], [], [], []];
  for (const item of items) {
    const names = (item.folded ??= [item.name, ...(item.aliases ?? [])].map(folded));
    if (!names.some((name) => name.includes(wanted))) continue;
    if (item.name === text.trim() || item.aliases?.includes(text.trim())) tiers[0].push(item);
    else if (names.includes(wanted) || names[0] === `row ${wanted}`) tiers[1].push(item);
    else tiers[names.some((name) => name.startsWith(wanted)) ? 2 : 3].push(item);
  }
  return tiers.flat();
}

/** Each entry of the history keeps the state of its own view, so that it outlasts a reload. */
const remember = (state) => history.replaceState({ ...history.state, ...state }, "");

/** Items with no key go last in either direction. */
function sorted(items, key, sign) {
  const compare = (a, b) => (typeof a === "string" ? collator.compare(a, b) : a - b);
  return items
    .map((item) => [key(item), item])
    .sort(([a], [b]) => (a == null || b == null ? (a == null) - (b == null) : sign * compare(a, b)))
    .map(([, item]) => item);
}

/**
 * Items have a `name`, a column is {title, cell, key, kind}, and `filters` maps each title to a test.
 * The state is kept under `id` in the history, so that Back finds the table as it was left.
 */
function listing({ id, noun, items, columns, filters = {}, rows = 10, printed = 25, row, onPage }) {
  columns = columns.filter(Boolean);
  const option = (value, text = value) => html("option", { value }, text);
  const search = html("input", {
    type: "search",
    placeholder: `Find a ${noun}`,
    "aria-label": `Find a ${noun}`,
    autocomplete: "off",
  });
  const useful = Object.keys(filters).filter(
    (title) => items.some(filters[title]) && !items.every(filters[title]),
  );
  // A reload may bring another run's report, which the old state would not fit.
  id = [id, items.length, columns.length, useful].join();
  const state = { text: "", filter: "", order: "", page: 0 };
  const filter = html(
    "select",
    { "aria-label": "Filter", autocomplete: "off" },
    option("", "All"),
    useful.map((title) => option(title)),
  );
  const order = html(
    "select.order",
    { "aria-label": "Sort", autocomplete: "off" },
    option("", "Usual order"),
    columns.map(
      ({ title, key }, index) =>
        key && [option(`${index},1`, `${title} ↑`), option(`${index},-1`, `${title} ↓`)],
    ),
  );
  const [previous, next] = [
    ["Previous page", "‹"],
    ["Next page", "›"],
  ].map(([label, sign]) => html("button", { "aria-label": label }, sign));
  const headings = columns.map(({ title, key, kind }) =>
    html("th", { class: kind, scope: "col", "data-title": title }, key ? html("button", title) : title),
  );
  const [status, body] = [html("output"), html("tbody")];
  const long = items.length > rows;
  const tools = html(
    `div.tools${long ? "" : ".brief"}`,
    long && [search, useful.length > 0 && filter],
    order,
    long && html("div", status, previous, next),
  );
  const table = html("table.stacked", html("thead", html("tr", headings)), body);
  let ordered = { by: "", items };

  function rowOf(item) {
    return html(
      "tr",
      columns.map(({ cell, kind }, index) => html(index ? "td" : "th", { class: kind }, cell(item))),
    );
  }

  function display() {
    const [column, sign] = state.order ? state.order.split(",").map(Number) : [];
    if (ordered.by !== state.order)
      ordered = { by: state.order, items: sign ? sorted(items, columns[column].key, sign) : items };
    const found = matching(
      state.filter ? ordered.items.filter(filters[state.filter]) : ordered.items,
      state.text,
    );
    const start = printing ? 0 : state.page * rows;
    const page = found.slice(start, start + (printing ? printed : rows));
    body.replaceChildren(...page.map(row ?? rowOf));
    for (const { cells } of body.rows)
      columns.forEach(({ title }, index) => (cells[index].dataset.title = title));
    headings.forEach(
      (heading, index) =>
        (heading.ariaSort = index !== column ? null : sign > 0 ? "ascending" : "descending"),
    );
    status.value = page.length
      ? `${whole(start + 1)}–${whole(start + page.length)} of ${whole(found.length)}`
      : `No ${noun} matches`;
    // A button that is really disabled drops the keyboard's focus.
    previous.setAttribute("aria-disabled", start === 0);
    next.setAttribute("aria-disabled", start + page.length >= found.length);
    [filter.value, order.value] = [state.filter, state.order];
    return page;
  }

  function change(changes) {
    Object.assign(state, { page: 0 }, changes);
    const page = display();
    onPage?.(page);
    remember({ [id]: state });
  }

  /** An entry of the history that knows nothing of this table takes it as it is. */
  function restore() {
    const before = JSON.stringify(state);
    Object.assign(state, history.state?.[id]);
    search.value = state.text;
    if (!body.rows.length || JSON.stringify(state) !== before) {
      const page = display();
      onPage?.(page);
    }
    return { [id]: state };
  }

  search.oninput = () => change({ text: search.value });
  filter.onchange = () => change({ filter: filter.value });
  order.onchange = () => change({ order: order.value });
  for (const [button, step] of [
    [previous, -1],
    [next, 1],
  ]) {
    button.onclick = () =>
      button.getAttribute("aria-disabled") === "false" && change({ page: state.page + step });
  }
  headings.forEach((heading, index) =>
    heading
      .querySelector("button")
      ?.addEventListener("click", () =>
        change({ order: `${index},${state.order === `${index},1` ? -1 : 1}` }),
      ),
  );
  listings.set(table, { display, restore });
  restore();
  return [tools, html("div.scroll", table)];
}

function restoreListings(view) {
  const states = [...view.querySelectorAll("table.stacked")].map((table) => listings.get(table).restore());
  remember(Object.assign({}, ...states));
}

function setPrinting(now) {
  printing = now;
  for (const table of document.querySelectorAll("table.stacked")) listings.get(table).display();
}
addEventListener("beforeprint", () => setPrinting(true));
addEventListener("afterprint", () => setPrinting(false));
matchMedia("print").addEventListener("change", (event) => setPrinting(event.matches));
