"use strict";

const words = new Intl.Collator("en", { numeric: true });

// A number, a text, or null for a value that is missing.
function sortKey(cell) {
  const text = cell.dataset.value ?? cell.textContent;
  if (text === "" || text === "-") return null;
  return Number.isNaN(Number(text)) ? text : Number(text);
}

// In either direction, numbers come before texts, and missing values come last.
function compare(first, second, sign) {
  const kind = (key) => ["number", "string", "object"].indexOf(typeof key);
  if (kind(first) !== kind(second) || first === null) return kind(first) - kind(second);
  return sign * (typeof first === "number" ? first - second : words.compare(first, second));
}

// Clicks on a heading go through both directions, and then back to the first order.
function makeSortable(table) {
  const headings = [...table.querySelectorAll("th[scope=col]")];
  const blocks = [...table.tBodies].map((body) => [body, [...body.rows]]);
  headings.forEach((heading, column) => {
    const isLabel = heading.classList.contains("label");
    const orders = isLabel ? ["ascending", "descending"] : ["descending", "ascending"];
    heading.addEventListener("click", () => {
      const order = orders[orders.indexOf(heading.getAttribute("aria-sort")) + 1];
      headings.forEach((each) => each.removeAttribute("aria-sort"));
      if (order) heading.setAttribute("aria-sort", order);
      const sign = order === "descending" ? -1 : 1;
      const byColumn = (a, b) => compare(sortKey(a.cells[column]), sortKey(b.cells[column]), sign);
      for (const [body, rows] of blocks) body.append(...(order ? [...rows].sort(byColumn) : rows));
    });
  });
}

function makeHideable(panel) {
  const boxes = [...panel.querySelectorAll("input")];
  function update() {
    const hidden = new Set(boxes.filter((box) => !box.checked).map((box) => box.value));
    for (const element of document.querySelectorAll("[data-method]")) {
      element.classList.toggle("hidden", hidden.has(element.dataset.method));
    }
  }
  panel.addEventListener("change", update);
  for (const button of panel.querySelectorAll("button")) {
    button.addEventListener("click", () => {
      boxes.forEach((box) => (box.checked = button.value === "all"));
      update();
    });
  }
}

document.querySelectorAll("table").forEach(makeSortable);
document.querySelectorAll("#methods").forEach(makeHideable);
