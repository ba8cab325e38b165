// Search, sort and paging for the verdict table. The rows are already in the page, and only get moved.
"use strict";
(() => {
  const table = document.querySelector("table.verdicts");
  const tools = document.querySelector(".tools");
  const [search, filter, status] = ["input", "select", "output"].map((tag) => tools.querySelector(tag));
  const [previous, next] = tools.querySelectorAll("button");
  const headings = [...table.tHead.rows[0].cells];
  const ranked = [...table.querySelectorAll("tbody tr")];
  const names = new Map(ranked.map((row) => [row, row.cells[0].textContent.toLowerCase()]));
  const pageRows = Number(table.dataset.pageRows);
  const collator = new Intl.Collator("en", { numeric: true });
  const whole = (count) => count.toLocaleString("en");
  let sorted = ranked;
  let page = 0;

  function show(wantedPage) {
    page = wantedPage;
    const text = search.value.trim().toLowerCase();
    const found = sorted.filter(
      (row) => names.get(row).includes(text) && (!filter.value || row.className === filter.value),
    );
    const start = page * pageRows;
    const end = Math.min(start + pageRows, found.length);
    table.tBodies[0].replaceChildren(...found.slice(start, end));
    status.value = end ? `${whole(start + 1)}–${whole(end)} of ${whole(found.length)}` : "No response matches";
    previous.disabled = page === 0;
    next.disabled = end === found.length;
  }

  function sortKey(row, rank, column) {
    if (column === 1) return rank;
    const text = row.cells[column].textContent;
    if (column === 0) return text;
    return text === "none" ? 0 : parseFloat(text.replace(/[±,]/g, ""));
  }

  function sortBy(column) {
    const sign = headings[column].getAttribute("aria-sort") === "ascending" ? -1 : 1;
    headings.forEach((heading) => heading.removeAttribute("aria-sort"));
    headings[column].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    // Cells with no number go last in either direction.
    const compare = column
      ? (a, b) => isNaN(a) - isNaN(b) || sign * (a - b) || 0
      : (a, b) => sign * collator.compare(a, b);
    sorted = ranked
      .map((row, rank) => ({ row, key: sortKey(row, rank, column) }))
      .sort((a, b) => compare(a.key, b.key))
      .map(({ row }) => row);
    show(0);
  }

  headings.forEach((heading, column) => {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    button.addEventListener("click", () => sortBy(column));
    heading.append(button);
  });
  headings[1].setAttribute("aria-sort", "ascending");
  for (const control of [search, filter]) control.addEventListener("input", () => show(0));
  previous.addEventListener("click", () => show(page - 1));
  next.addEventListener("click", () => show(page + 1));
  tools.hidden = ranked.length <= pageRows;
  table.tBodies[1]?.remove();
  show(0);
})();
