"use strict";
// Search, sort and turn the pages of the rows. They are all in the document already, so no text becomes markup here.
(() => {
  const table = document.querySelector("#rows table");
  if (!table) return;
  const controls = document.querySelector("#rows .controls");
  const search = controls.querySelector("input");
  const [previous, next] = controls.querySelectorAll("button");
  const size = Number(table.dataset.atATime);
  const body = table.tBodies[0];
  const rows = [...body.rows];
  const texts = new Map();
  const byId = new Intl.Collator("en", { numeric: true }).compare;
  let found = rows;
  let start = 0;

  const folded = (text) => text.normalize("NFKC").toLowerCase();
  const counted = (number) => number.toLocaleString("en");

  function textOf(row) {
    if (!texts.has(row)) {
      texts.set(row, folded([...row.querySelectorAll("bdi, dd")].map((part) => part.textContent).join("\n")));
    }
    return texts.get(row);
  }

  function show(from) {
    start = from;
    const page = found.slice(start, start + size);
    for (const row of page) row.hidden = false;
    body.replaceChildren(...page);
    controls.querySelector("[role=status]").textContent = page.length
      ? `${counted(start + 1)} to ${counted(start + page.length)} of ${counted(found.length)}`
      : "No row matches";
    // A disabled button would lose the focus, and with it the keyboard's place.
    previous.setAttribute("aria-disabled", start === 0);
    next.setAttribute("aria-disabled", start + size >= found.length);
  }

  function filter() {
    const words = folded(search.value).split(/\s+/).filter(Boolean);
    found = rows.filter((row) => words.every((word) => textOf(row).includes(word)));
    show(0);
  }

  function sort(heading) {
    const other = { ascending: "descending", descending: "ascending" };
    const order = other[heading.getAttribute("aria-sort")] ?? heading.dataset.first;
    const sign = order === "ascending" ? 1 : -1;
    const column = heading.cellIndex;
    table.querySelector("[aria-sort]").removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", order);
    const valueOf = (row) => Number(row.cells[column].dataset.value.replace("inf", "Infinity"));
    rows.sort((first, second) => {
      if (!column) return sign * byId(first.cells[0].textContent, second.cells[0].textContent);
      const [a, b] = [valueOf(first), valueOf(second)];
      // Unscored is not zero: it goes last either way.
      return Number.isNaN(a) - Number.isNaN(b) || sign * ((a > b) - (a < b));
    });
    filter();
  }

  search.addEventListener("input", filter);
  for (const button of [previous, next]) {
    button.addEventListener("click", () => {
      if (button.getAttribute("aria-disabled") === "true") return;
      show(start + size * Number(button.dataset.step));
      if (table.getBoundingClientRect().top < 0) controls.parentElement.scrollIntoView();
    });
  }
  for (const button of table.tHead.querySelectorAll("button")) {
    button.addEventListener("click", () => sort(button.parentElement));
  }
  controls.hidden = false;
  filter();
})();
