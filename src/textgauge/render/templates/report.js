"use strict";
// Say so above each table that is wider than the screen.
for (const table of document.querySelectorAll(".scroll")) {
  const hint = Object.assign(document.createElement("p"), { className: "sideways faint", textContent: "Scroll sideways for more →" });
  table.before(hint);
  new ResizeObserver(() => (hint.hidden = table.scrollWidth <= table.clientWidth + 1)).observe(table);
}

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
  const headings = [...table.tHead.rows[0].cells];
  const links = [...document.querySelectorAll("a[data-tag]")];
  const linkedTags = new Set(links.map((link) => link.dataset.tag));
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

  const wordsSought = () => folded(search.value).split(/\s+/).filter(Boolean);

  // The box of a long text opens at the first word that is sought, or else at its first mark.
  function reveal(box) {
    if (box.scrollHeight <= box.clientHeight) return;
    const target = firstMatch(box) ?? box.querySelector("ins, del");
    if (target) box.scrollTop += target.getBoundingClientRect().top - box.getBoundingClientRect().top - box.clientHeight / 4;
  }

  function firstMatch(box) {
    const words = wordsSought();
    const walker = document.createTreeWalker(box, NodeFilter.SHOW_TEXT);
    while (words.length && walker.nextNode()) {
      const node = walker.currentNode;
      const text = node.data.toLowerCase();
      const at = words.map((word) => text.indexOf(word)).find((place) => place >= 0 && place < node.length);
      if (at === undefined) continue;
      const range = new Range();
      range.setStart(node, at);
      range.setEnd(node, at + 1);
      return range;
    }
    return null;
  }

  function show(from, count = size) {
    start = from;
    const page = found.slice(start, start + count);
    for (const row of page) row.hidden = false;
    body.replaceChildren(...page);
    controls.querySelector("[role=status]").textContent = page.length
      ? `${counted(start + 1)} to ${counted(start + page.length)} of ${counted(found.length)}`
      : "No row matches";
    // A disabled button would lose the focus, and with it the keyboard's place.
    previous.setAttribute("aria-disabled", start === 0);
    next.setAttribute("aria-disabled", start + count >= found.length);
    if (count === size) body.querySelectorAll("dd").forEach(reveal);
  }

  // A search for a whole tag of an alert, as its link makes, must not also find "alert 12" for "alert 1".
  function filter() {
    const words = wordsSought();
    const tag = words.join(" ");
    const hasTag = (row) => [...row.querySelectorAll(".tag")].some((one) => one.textContent === tag);
    found = rows.filter(linkedTags.has(tag) ? hasTag : (row) => words.every((word) => textOf(row).includes(word)));
  }

  function sort(column, order) {
    const sign = order === "ascending" ? 1 : -1;
    table.querySelector("[aria-sort]").removeAttribute("aria-sort");
    headings[column].setAttribute("aria-sort", order);
    const valueOf = (row) => Number(row.cells[column].dataset.value.replace("inf", "Infinity"));
    rows.sort((first, second) => {
      if (!column) return sign * byId(first.cells[0].textContent, second.cells[0].textContent);
      const [a, b] = [valueOf(first), valueOf(second)];
      // Unscored is not zero: it goes last either way.
      return Number.isNaN(a) - Number.isNaN(b) || sign * ((a > b) - (a < b));
    });
  }

  // The view is kept in the browser's history, so that Back and a reload return to it.
  function remember() {
    const sorted = table.querySelector("[aria-sort]");
    history.replaceState({ search: search.value, start, column: sorted.cellIndex, order: sorted.getAttribute("aria-sort") }, "");
  }

  function restore() {
    const view = history.state;
    if (view && headings[view.column]?.dataset.first) {
      search.value = view.search;
      sort(view.column, view.order);
      start = view.start;
    }
    filter();
    show(start < found.length ? start : 0);
    remember();
  }

  function goTo(from) {
    filter();
    show(from);
    remember();
    const top = table.getBoundingClientRect().top;
    if (top < controls.offsetHeight || top > innerHeight / 2) controls.parentElement.scrollIntoView();
  }

  search.addEventListener("input", () => goTo(0));
  for (const button of [previous, next]) {
    button.addEventListener("click", () => {
      if (button.getAttribute("aria-disabled") !== "true") goTo(start + size * Number(button.dataset.step));
    });
  }
  for (const heading of headings) {
    heading.querySelector("button")?.addEventListener("click", () => {
      const other = { ascending: "descending", descending: "ascending" };
      sort(heading.cellIndex, other[heading.getAttribute("aria-sort")] ?? heading.dataset.first);
      goTo(0);
    });
  }
  for (const link of links) {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      history.pushState(null, "", link.hash);
      search.value = link.dataset.tag;
      goTo(0);
      search.focus({ preventScroll: true });
    });
  }
  addEventListener("popstate", restore);
  addEventListener("beforeprint", () => {
    show(0, Infinity);
    for (const part of body.querySelectorAll("details")) part.open = true;
  });
  addEventListener("afterprint", restore);
  controls.hidden = false;
  restore();
})();
