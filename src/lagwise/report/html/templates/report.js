"use strict";

const byId = (id) => document.getElementById(id);

function element(tag, text, className) {
  const made = document.createElement(tag);
  made.textContent = text;
  if (className) made.className = className;
  return made;
}

function startTable(data) {
  const PRINTED_ROWS = 100;
  const headings = [...byId("table").tHead.rows[0].cells];
  const rows = data.names.map((_, row) => row);
  const collator = new Intl.Collator(undefined, { numeric: true });
  const fold = (text) => text.normalize("NFKC").toLowerCase();
  const raised = (row, items) => items.filter((_, bit) => data.flags[row] & (1 << bit));
  let ordered = rows, matching = rows, page = 0, sorted = -1, descending = false, searchable;

  function sortBy(column) {
    descending = column === sorted ? !descending : column > 0;
    sorted = column;
    const sign = descending ? -1 : 1, cells = data.cells[column - 1];
    let compare = (a, b) => sign * collator.compare(data.names[a], data.names[b]);
    if (column > 0) {
      const keys = cells
        ? cells.map((text) => parseFloat(text.replaceAll(",", "").replaceAll("−", "-")))
        : rows.map((row) => raised(row, data.weights).reduce((sum, weight) => sum + weight, 0));
      compare = (a, b) => isNaN(keys[a]) - isNaN(keys[b]) || sign * (keys[a] - keys[b]) || 0; // blanks go last
    }
    ordered = [...rows].sort(compare);
    headings.forEach((heading) => heading.removeAttribute("aria-sort"));
    headings[column].setAttribute("aria-sort", descending ? "descending" : "ascending");
    select();
  }

  function select() {
    const terms = fold(byId("search").value).split(/\s+/).filter(Boolean), mask = Number(byId("filter").value);
    if (terms.length) {
      searchable ??= rows.map((row) => fold(
        [data.names[row], data.texts[data.models[row]], data.texts[data.notes[row]], ...raised(row, data.concerns)].join(" "),
      ));
    }
    matching = ordered.filter(
      (row) => (!mask || data.flags[row] & mask) && terms.every((term) => searchable[row].includes(term)),
    );
    turnTo(0);
  }

  function drawRow(row) {
    const line = element("tr", ""), name = element("td", ""), remarks = element("td", "");
    const label = element(row in data.charts ? "a" : "span", data.names[row]);
    if (row in data.charts) label.href = `#series-${data.charts[row]}`;
    label.title = data.texts[data.models[row]];
    name.append(label);
    remarks.append(...raised(row, data.concerns).map((concern) => element("span", concern, "tag")));
    if (data.texts[data.notes[row]]) remarks.append(element("div", data.texts[data.notes[row]], "small"));
    line.append(name, ...data.cells.map((column) => element("td", column[row], "n")), remarks);
    return line;
  }

  function draw(first, count) {
    const shown = matching.slice(first, first + count), figure = (value) => value.toLocaleString("en");
    byId("table").tBodies[0].replaceChildren(...shown.map(drawRow));
    byId("count").textContent = shown.length
      ? `${figure(first + 1)} to ${figure(first + shown.length)} of ${figure(matching.length)} series`
      : "No series matches.";
  }

  function turnTo(number) {
    page = number;
    draw(page * data.page, data.page);
    byId("pages").hidden = matching.length <= data.page;
    byId("previous").disabled = page === 0;
    byId("next").disabled = (page + 1) * data.page >= matching.length;
  }

  headings.forEach((heading, column) => heading.addEventListener("click", () => sortBy(column)));
  byId("search").addEventListener("input", select);
  byId("filter").addEventListener("change", select);
  byId("previous").addEventListener("click", () => turnTo(page - 1));
  byId("next").addEventListener("click", () => turnTo(page + 1));
  for (const chip of document.querySelectorAll("[data-concern]")) {
    chip.addEventListener("click", () => {
      byId("search").value = "";
      byId("filter").value = 1 << chip.dataset.concern;
      select();
    });
  }
  addEventListener("beforeprint", () => matching.length <= PRINTED_ROWS && draw(0, PRINTED_ROWS));
  addEventListener("afterprint", () => turnTo(page));
  document.querySelector(".tools").hidden = false;
  select();
}

function unfoldForPrint() {
  let folded = [];
  addEventListener("beforeprint", () => {
    folded = [...document.querySelectorAll("details.printed:not([open])")];
    folded.forEach((details) => (details.open = true));
  });
  addEventListener("afterprint", () => folded.forEach((details) => (details.open = false)));
}

if (byId("rows")) startTable(JSON.parse(byId("rows").textContent));
unfoldForPrint();
