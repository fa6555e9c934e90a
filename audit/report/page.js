// The filter of the report's table. It reads the page's own text, and writes only text.
"use strict";

const byId = (id) => document.getElementById(id);
const rows = Array.from(byId("rows").rows, (element) => {
  const cells = Array.from(element.cells, (cell) => cell.textContent);
  return { element, cells, text: cells.join(" ").toLowerCase() };
});

function makeMenu(id, column) {
  const values = [...new Set(rows.map((row) => row.cells[column]))].filter(Boolean).sort();
  const menu = byId(id);
  menu.append(new Option("all", ""), ...values.map((value) => new Option(value, value)));
  return (row) => menu.value === "" || row.cells[column] === menu.value;
}

const menus = [makeMenu("by-run", 1), makeMenu("by-decision", 2), makeMenu("by-kind", 3)];

function filter() {
  const words = byId("by-text").value.toLowerCase().split(/\s+/);
  let shown = 0;
  for (const row of rows) {
    const isWanted = menus.every((wants) => wants(row)) && words.every((word) => row.text.includes(word));
    row.element.hidden = !isWanted;
    shown += isWanted;
  }
  byId("shown").textContent = `${shown.toLocaleString("en")} of ${rows.length.toLocaleString("en")} rows`;
}

byId("filter").addEventListener("input", filter);
byId("filter").hidden = false;
filter();
