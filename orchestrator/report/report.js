"use strict";

// Numbers sort by their value, and cells without one go last either way.
function sortBy(table, header) {
  const column = header.cellIndex;
  const direction = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of header.parentElement.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");

  const numeric = header.classList.contains("r");
  const collator = new Intl.Collator(undefined, { numeric: true });
  const keyed = [...table.tBodies[0].rows].map((row) => {
    const text = row.cells[column].textContent;
    return { row, key: numeric ? parseFloat(text.replaceAll(",", "").replace("inf", "Infinity")) : text };
  });
  keyed.sort((a, b) =>
    numeric
      ? isNaN(a.key) - isNaN(b.key) || direction * (a.key - b.key) || 0
      : direction * collator.compare(a.key, b.key),
  );
  table.tBodies[0].replaceChildren(...keyed.map(({ row }) => row));
}

// A row must hold every word. A word such as neurons=10 must match whole, so that it does not find neurons=100.
function filter(table, query, counter) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  const rows = [...table.tBodies[0].rows];
  for (const row of rows) {
    const text = ` ${[...row.cells].map((cell) => cell.textContent).join(" ")} `.toLowerCase();
    row.hidden = !words.every((word) => text.includes(/.=./.test(word) ? `${word} ` : word));
  }
  counter.textContent = words.length ? `${rows.filter((row) => !row.hidden).length} of ${rows.length} rows` : "";
}

for (const block of document.querySelectorAll(".table")) {
  const table = block.querySelector("table");
  for (const header of table.tHead.rows[0].cells) header.addEventListener("click", () => sortBy(table, header));
  const input = block.querySelector("input");
  input?.addEventListener("input", () => filter(table, input.value, block.querySelector("output")));
}
