// The table of all rows. Its search, filters, order and page live in the address, so Back and a link restore them.

const ALL_PRINTED = 500;
const FIRST_PRINTED = 100;
const FLAGGED = "Needs attention";
const fold = (text) => text.normalize("NFKC").toLowerCase();

class Table {
  constructor(rows) {
    this.rows = rows;
    this.controls = { search: byId("search"), show: byId("filter"), level: byId("level") };
    this.titles = ["Series", "Attention", ...rows.listed.map((column) => column.title)];
    this.everything = rows.levels ? rows.all : rows.all.slice(rows.totals);
    const options = (labels) => labels.map((label) => make("option", label));
    byId("filter").append(...options([FLAGGED, ...rows.concerns.map((concern) => concern.label)]));
    byId("level").append(...options(rows.levels?.names ?? []));
    byId("filter").hidden = !rows.concerns.length;
    byId("level").hidden = !rows.levels;
    const heading = (title, place) => make(place > 1 ? "th.n" : "th", button(title, () => this.sortBy(title)), make("span.paper", title));
    this.headings = this.titles.map(heading);
    this.body = make("tbody");
    this.caption = make("caption.paper");
    const classes = rows.concerns.length ? "" : "unflagged";
    byId("rows").replaceChildren(make("table", { id: "table", class: classes }, this.caption, make("thead", make("tr", this.headings)), this.body));

    for (const [name, control] of Object.entries(this.controls)) {
      control.addEventListener(name === "search" ? "input" : "change", () => this.change({ [name]: control.value }));
    }
    byId("previous").addEventListener("click", () => this.change({ page: this.page - 1 }));
    byId("next").addEventListener("click", () => this.change({ page: this.page + 1 }));
    byId("page").addEventListener("change", () => this.change({ page: byId("page").value }));
    byId("save").addEventListener("click", () => download(document.title, this.records()));
    byId("save-periods").addEventListener("click", () => download(`${document.title} by period`, periodRecords(rows, this.matching, false)));
    addEventListener("beforeprint", () => this.drawForPrint());
    addEventListener("afterprint", () => this.turnTo(this.page));
    addEventListener("resize", () => (byId("rows").style.minHeight = ""));
  }

  change(changes) {
    const state = Object.entries({ ...this.state, page: "", ...changes }).filter(([, value]) => value);
    this.apply(Object.fromEntries(state));
    history.replaceState(null, "", this.address);
  }

  get address() {
    return `#${new URLSearchParams(this.state)}`;
  }

  sortBy(title) {
    const descending = this.state.sort === title ? this.state.order === "up" : title !== "Series";
    this.change({ sort: title, order: descending ? "down" : "up" });
  }

  apply(state) {
    this.state = state;
    for (const [name, control] of Object.entries(this.controls)) {
      if (control.value !== (state[name] ?? "")) control.value = state[name] ?? "";
      if (control.selectedIndex < 0) control.selectedIndex = 0; // the address names a choice that this report lacks
    }
    const { rows } = this, { search, show, level } = this.controls, under = rows.byName.get(state.under);
    const terms = fold(search.value).split(/\s+/).filter(Boolean);
    const flagged = (row) => (show.value === FLAGGED ? present(rows.stakes[row]) : rows.reasonsOf(row).some(({ label }) => label === show.value));
    const sort = this.titles.includes(state.sort) ? state.sort : show.value && "Attention";
    this.matching = this.ordered(sort, state.order !== "up").filter((row) =>
      (!show.value || flagged(row)) && (!level.value || rows.levelOf(row) === level.value)
      && (under === undefined || rows.holds(under, row)) && terms.every((term) => this.textOf(row).includes(term)),
    );
    this.headings.forEach((heading, place) => {
      if (this.titles[place] === sort) heading.setAttribute("aria-sort", state.order === "up" ? "ascending" : "descending");
      else heading.removeAttribute("aria-sort");
    });
    const conditions = [show.value, level.value && `Level: ${level.value}`, under !== undefined && `Within ${state.under}`, terms.length && `Matching \u201c${search.value.trim()}\u201d`];
    const chosen = conditions.filter(Boolean).join(" \u00b7 ");
    byId("chosen").textContent = chosen ? `Selected series: ${chosen}` : "All series";
    byId("clear").hidden = !chosen;
    this.turnTo(Math.floor(state.page) || 1);
  }

  textOf(row) {
    const { rows } = this, labels = () => rows.reasonsOf(row).map(({ label }) => label);
    this.texts ??= [];
    return (this.texts[row] ??= fold([rows.names[row], rows.texts[rows.models[row]], rows.texts[rows.notes[row]], ...labels()].join(" ")));
  }

  // Blanks go last.
  ordered(title, descending) {
    if (this.sorted?.key === `${descending} ${title}`) return this.sorted.rows;
    const { rows } = this, sign = descending ? -1 : 1, collator = new Intl.Collator(undefined, { numeric: true });
    const keys = title === "Attention" ? rows.stakes : rows.listed.find((column) => column.title === title)?.values;
    const byKey = (a, b) => present(keys[b]) - present(keys[a]) || sign * (keys[a] - keys[b]);
    const byName = (a, b) => sign * collator.compare(rows.names[a], rows.names[b]);
    this.sorted = { key: `${descending} ${title}`, rows: title ? [...this.everything].sort(keys ? byKey : byName) : this.everything };
    return this.sorted.rows;
  }

  line(row) {
    const { rows } = this, reasons = rows.reasonsOf(row), explained = this.controls.show.value;
    const signs = reasons.map((reason) => (explained ? make("div", tag(reason), make("span.small", reason.why)) : tag(reason)));
    const name = make("td", rows.link(row), row < rows.totals && row > 0 && make("div.small", rows.levelOf(row)));
    return make("tr", name, make("td", signs), rows.listed.map((column) => make("td.n", cellText(column, row))));
  }

  turnTo(page) {
    const size = this.rows.page, count = this.matching.length, pages = Math.max(Math.ceil(count / size), 1), box = byId("rows");
    this.page = Math.min(Math.max(page, 1), pages);
    const first = (this.page - 1) * size, shown = this.matching.slice(first, first + size);
    // The table never shrinks while its pages turn, or the page would scroll from under the pointer.
    box.style.minHeight = this.page > 1 ? `${box.offsetHeight}px` : "";
    this.body.replaceChildren(...shown.map((row) => this.line(row)));
    byId("count").textContent = count ? `${number(first + 1)} to ${number(first + shown.length)} of ${number(count)}` : "No series matches.";
    Object.assign(byId("page"), { value: this.page, max: pages });
    byId("last").textContent = number(pages);
    byId("pages").hidden = pages === 1;
    byId("previous").setAttribute("aria-disabled", this.page === 1);
    byId("next").setAttribute("aria-disabled", this.page === pages);
  }

  drawForPrint() {
    const count = this.matching.length, shown = count <= ALL_PRINTED ? this.matching : this.matching.slice(0, FIRST_PRINTED);
    this.body.replaceChildren(...shown.map((row) => this.line(row)));
    const cut = `The first ${shown.length} of ${number(count)} rows. Filter the table to print others, or download it.`;
    this.caption.textContent = shown.length < count ? cut : `${number(count)} row${count === 1 ? "" : "s"}`;
  }

  // Every matching row, with shares as percentages.
  records() {
    const { rows } = this, scaled = (column) => ["percent", "share", "change"].includes(column.format);
    const titles = rows.columns.flatMap((column) =>
      column.upper ? [`${column.title}, low`, `${column.title}, high`] : [column.title + (scaled(column) ? " (%)" : "")],
    );
    const cells = (row) => rows.columns.flatMap((column) => {
      const value = column.values[row] ?? NaN;
      return column.upper ? [value, column.upper[row]] : [scaled(column) ? 100 * value : value];
    });
    const words = (row) => ["label", "why"].map((key) => rows.reasonsOf(row).map((reason) => reason[key]).join(key === "why" ? " " : "; "));
    const level = (text) => (rows.levels ? [text] : []);
    return [
      ["Series", ...level("Level"), ...titles, "At stake", "Attention", "Why", "Model", "Note"],
      ...this.matching.map((row) => [
        rows.names[row], ...level(rows.levelOf(row)), ...cells(row), rows.stakes[row], ...words(row),
        rows.texts[rows.models[row]], rows.texts[rows.notes[row]],
      ]),
    ];
  }
}
