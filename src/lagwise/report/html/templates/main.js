// Fills the overview, and shows the view that the address names: #series=NAME, or the overview with a table's state.

function fillOverview(rows) {
  const whole = rows.totals || rows.count === 1, noun = rows.axis.noun;
  const title = rows.totals ? `The total, by ${noun}` : `By ${noun}`;
  const stock = rows.drawing.stock && !rows.totals ? [stockChart(rows, 0)] : [];
  if (whole) byId("total")?.append(seriesChart(rows, 0, "large", rows.drawing.totalsOnly ? "Totals" : title), ...stock);
  if (whole && !byId("step-forecast")) byId("total-periods")?.append(periodTables(rows, 0, !rows.totals));
  byId("step-forecast")?.append(seriesChart(rows, 0, "", "History and forecast"), periodTables(rows, 0, true));
  if (rows.totals) {
    byId("parts").append(...partsOf(rows, 0), driversOf(rows, 0));
    byId("browse").hidden = !byId("parts").childElementCount;
  }
  if (rows.count > 1 || !byId("total")) {
    byId("cards")?.append(...rows.featured.map((row) => seriesCard(rows, row, false)));
  } else if (byId("cards")) {
    const { remarks, checks } = remarksOn(rows, rows.featured[0]);
    if (checks) checks.open = true;
    byId("cards").append(make("article.card.series", remarks, checks));
  }
}

function seriesView(rows, table, name) {
  const row = rows.byName.get(name), back = make("a", { href: table?.address ?? "#" }, "\u2190 Back to the report");
  if (row === undefined) {
    const missing = make("div.card", make("h2", { tabindex: -1 }, "No such series"), make("p", `This report has no series called \u201c${name}\u201d.`));
    return [make("nav.screen", back), missing];
  }
  const order = table?.matching ?? [], place = order.indexOf(row);
  const step = (offset, text) => place >= 0 && order[place + offset] !== undefined && make("a", { href: rows.link(order[place + offset]).hash }, text);
  const above = upTo(rows.totals).filter((total) => rows.holds(total, row));
  const nearest = above.filter((total) => !total || !above.some((other) => rows.holds(total, other)));
  const parents = nearest.length && make("p.parents", "Part of ", nearest.flatMap((total, index) => [index ? " \u00b7 " : "", rows.link(total)]));
  return [make("nav.screen", back, make("span", step(-1, "Previous series"), step(1, "Next series"))), parents || "", seriesCard(rows, row, true)];
}

function route(rows, table) {
  const title = document.title;
  let left = null; // where the reader left the overview
  function show(event) {
    const { series, ...state } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
    const opened = series !== undefined;
    if (opened && !byId("report").hidden) left = { top: scrollY, address: table?.address, focus: document.activeElement };
    if (!opened || !event) table?.apply(opened ? {} : state);
    byId("report").hidden = opened;
    byId("opened").replaceChildren(...(opened ? seriesView(rows, table, series) : []));
    document.title = opened ? `${series} \u00b7 ${title}` : title;
    if (opened) {
      scrollTo(0, 0);
      byId("opened").querySelector("h2").focus({ preventScroll: true });
    } else if (left && left.address === table?.address) {
      scrollTo(0, left.top);
      left.focus?.focus({ preventScroll: true });
    } else if (Object.keys(state).length) {
      byId("all")?.scrollIntoView();
    }
    if (!opened) left = null;
  }
  history.scrollRestoration = "manual";
  addEventListener("hashchange", show);
  addEventListener("pageshow", () => table?.apply(table.state)); // a browser may have refilled the controls
  // A link to the address that is already showing changes nothing, but should still lead to the table.
  addEventListener("click", ({ target }) => target.closest(".chips a") && byId("all").scrollIntoView());
  show();
}

function unfoldForPrint() {
  let folded = [];
  addEventListener("beforeprint", () => {
    folded = [...document.querySelectorAll("details:not([open])")];
    for (const details of folded) {
      details.fill?.();
      details.open = true;
    }
  });
  addEventListener("afterprint", () => folded.forEach((details) => (details.open = false)));
}

document.documentElement.classList.add("scripted");
drawCharts(document);
unfoldForPrint();
if (byId("data")) {
  const rows = new Rows(JSON.parse(byId("data").textContent));
  fillOverview(rows);
  route(rows, byId("all") && new Table(rows));
}
