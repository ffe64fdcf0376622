// One row of the report, opened: its figures, chart and periods, and for a total its parts. listing.py gives the data.

const MOST_PARTS = 12;
const MOST_DRIVERS = 8;

class Rows {
  constructor(data) {
    Object.assign(this, data, { axis: new Axis(data.axis) });
    this.all = upTo(data.names.length);
    this.byName = new Map(data.names.map((name, row) => [name, row]));
    this.listed = data.columns.filter((column) => column.listed);
  }

  link(row) {
    return make("a", { href: `#${new URLSearchParams({ series: this.names[row] })}` }, this.names[row]);
  }

  levelOf(row) {
    return this.levels ? this.levels.names[this.levels.of[row]] : "";
  }

  reasonsOf(row) {
    return (this.reasons[row] ?? []).map(([place, why]) => ({ ...this.concerns[place], why }));
  }

  holds(total, row) {
    if (total >= this.totals || total === row) return false;
    return !this.levels || this.levels.codes.every((codes) => !codes[total] || codes[total] === codes[row]);
  }

  // The id columns that a row does not sum over.
  kept(row) {
    return this.levels.columns.filter((_, place) => this.levels.codes[place][row]);
  }

  // The rows just below a total, for each way to split it.
  splits(total) {
    const groups = new Map();
    for (const row of this.levels ? this.all : []) {
      if (!this.holds(total, row)) continue;
      if (!groups.has(this.levels.of[row])) groups.set(this.levels.of[row], []);
      groups.get(this.levels.of[row]).push(row);
    }
    const parts = [...groups.values()], within = (outer, inner) => this.kept(outer[0]).every((name) => this.kept(inner[0]).includes(name));
    return parts.filter((inner) => !parts.some((outer) => outer !== inner && within(outer, inner)));
  }

  layersOf(row, tracks = this.tracks) {
    const layers = tracks.map(({ name, style, values, upper }) => (
      { name, style, start: this.origins[row], values: unpack(values[row]), upper: upper && unpack(upper[row]) }
    ));
    return layers.filter((layer) => layer.values.some(present));
  }

  historyOf(row) {
    return { name: "Actual", style: "actual", start: this.starts[row], values: unpack(this.histories[row]) };
  }
}

const tag = (reason) => make(reason.quiet ? "span.tag.quiet" : "span.tag", { title: reason.why }, reason.label);
const endOf = (layer) => layer.start + layer.values.length;

function seriesChart(rows, row, size = "", title = "") {
  const { past, totalsOnly, window } = rows.drawing, history = rows.historyOf(row), origin = rows.origins[row];
  const before = history.values[origin - 1 - history.start];
  const tracks = rows.layersOf(row).map((layer) => {
    const opens = !past && present(before) && (layer.upper || layer.style === "forecast"); // the fan opens from it
    return { ...layer, window, joined: totalsOnly, from: opens && [before] };
  });
  const layers = totalsOnly ? tracks : [history, ...tracks], last = Math.max(...layers.map(endOf), origin + 1) - 1;
  const began = history.start + Math.max(history.values.findIndex(present), 0);
  const selling = history.start + history.values.findLastIndex((value) => value) + 1; // so that a stop shows
  const recent = Math.max(Math.min(endOf(history) - rows.shown, selling - Math.ceil(rows.shown / 3)), began);
  const chart = { title, name: rows.names[row], axis: rows.axis, layers, last, ahead: origin };
  if (totalsOnly) return drawChart({ ...chart, first: origin, ahead: undefined, lead: "Total to " }, size);
  const holder = make("div", drawChart({ ...chart, first: recent }, size));
  if (began < recent) {
    const toggle = button("Show more history", () => {
      const whole = toggle.classList.toggle("pressed");
      toggle.textContent = whole ? "Show less history" : "Show more history";
      holder.firstChild.replaceWith(drawChart({ ...chart, first: whole ? began : recent }, size));
    });
    holder.append(make("p.actions.screen", toggle));
  }
  return holder;
}

// Past demand over stretches as long as the one that the stock must cover.
function stockChart(rows, row) {
  const [level, periods] = ["level", "periods"].map((name) => rows.columns[rows.drawing.stock[name]].values[row]);
  const { start, values } = rows.historyOf(row), count = Math.ceil(periods), first = Math.max(values.length - rows.shown, count - 1);
  if (!present(level) || !present(periods) || first >= values.length) return "";
  const demand = (end) => upTo(count).reduce((sum, back) => sum + values[end - back] * Math.min(periods - count + 1 + back, 1), 0);
  const demands = upTo(values.length - first, first).map(demand);
  const layers = [
    { name: "Past demand", style: "actual", start: start + first, values: demands },
    { name: "Today's reorder point", style: "rival-1", start: start + first, values: demands.map(() => level) },
  ];
  const title = `Demand in each stretch of ${periods} ${rows.axis.noun}${periods === 1 ? "" : "s"}`;
  return drawChart({ title, axis: rows.axis, layers, first: start + first, last: start + values.length - 1, zero: true }, "medium");
}

// The layers of a row's table, and the places on the axis that have something to show.
function periodsOf(rows, row) {
  const tracks = rows.layersOf(row), origin = rows.origins[row], { past, totalsOnly } = rows.drawing;
  const made = tracks.filter((layer) => past || layer.style !== "earlier");
  const places = upTo(Math.max(...tracks.map(endOf), origin) - origin, origin);
  const layers = past && !totalsOnly ? [rows.historyOf(row), ...tracks] : tracks;
  return { layers, places: places.filter((place) => made.some((layer) => present(layer.values[place - origin]))) };
}

function periodGrid(layers, places, heading, labelOf, caption) {
  const at = (layer, place) => [layer.values, ...(layer.upper ? [layer.upper] : [])].map((side) => side[place - layer.start]);
  const show = numberLike(layers.flatMap((layer) => places.flatMap((place) => at(layer, place))));
  const formats = layers.map((layer) => (places.every((place) => !at(layer, place).some((value) => value % 1)) ? number : show));
  const cell = (layer, index, place) => (present(at(layer, place)[0]) ? at(layer, place).map(formats[index]).join(" to ") : "");
  const lines = places.map((place) => [labelOf(place), ...layers.map((layer, index) => cell(layer, index, place))]);
  return grid([heading, ...layers.map((layer) => layer.name)], lines, caption);
}

// The history and then the tracks, or for many rows only the periods of the tracks.
function periodRecords(rows, chosen, withHistory) {
  const sided = (name, upper) => (upper ? [`${name}, low`, `${name}, high`] : [name]);
  const actual = !rows.drawing.totalsOnly && (withHistory || rows.drawing.past);
  const records = [["Series", ...(rows.levels ? ["Level"] : []), capital(rows.axis.noun), ...(actual ? ["Actual"] : [])]];
  records[0].push(...rows.tracks.flatMap((track) => sided(track.name, track.upper)));
  for (const row of chosen) {
    const history = rows.historyOf(row), origin = rows.origins[row], labels = [rows.names[row], ...(rows.levels ? [rows.levelOf(row)] : [])];
    const sides = rows.tracks.flatMap((track) => [track.values, ...(track.upper ? [track.upper] : [])]).map((side) => unpack(side[row]));
    const past = withHistory && actual ? upTo(history.values.length, history.start) : [];
    for (const place of [...new Set([...past, ...periodsOf(rows, row).places])].sort((a, b) => a - b)) {
      const happened = actual ? [history.values[place - history.start]] : [];
      records.push([...labels, rows.axis.plain(place), ...happened, ...sides.map((side) => side[place - origin])]);
    }
  }
  return records;
}

function periodTables(rows, row, open) {
  const { layers, places } = periodsOf(rows, row), { totalsOnly, table = "Forecast by period" } = rows.drawing;
  if (!places.length) return "";
  const heading = totalsOnly ? "Total to" : capital(rows.axis.noun);
  const details = make("details", make("summary", table));
  // Long tables are built only when they are opened or printed.
  details.fill = () => {
    if (details.childElementCount > 1) return;
    if (rows.sums) {
      const labels = rows.sums.labels[rows.sums.which[row]], origin = rows.origins[row];
      const sums = rows.layersOf(row, rows.sums.tracks), labelOf = (place) => labels[place - origin];
      details.append(periodGrid(sums, upTo(labels.length, origin), "Period", labelOf, rows.sums.title));
    }
    const caption = make("span.paper", `${table}: ${rows.names[row]}`);
    const save = button("Download CSV", () => download(rows.names[row], periodRecords(rows, [row], true)));
    details.append(periodGrid(layers, places, heading, (place) => rows.axis.label(place), caption), make("p.actions.screen", save));
  };
  details.addEventListener("toggle", details.fill);
  if (open) details.fill();
  details.open = open;
  return details;
}

function partsOf(rows, total) {
  const size = (row) => Math.abs(rows.listed[0].values[row] ?? 0);
  return rows.splits(total).map((parts) => {
    const by = rows.kept(parts[0]).filter((name) => !rows.kept(total).includes(name)).join(" and ");
    const shown = parts.sort((a, b) => size(b) - size(a)).slice(0, MOST_PARTS);
    const flagged = (part) => Object.keys(rows.reasons).filter((row) => present(rows.stakes[row]) && rows.holds(part, +row)).length;
    const signs = (row) => (row < rows.totals ? [flagged(row)].filter(Boolean).map((count) => make("span.tag", `${number(count)} flagged`)) : rows.reasonsOf(row).map(tag));
    const lines = shown.map((row) => [[rows.link(row), " ", ...signs(row)], ...rows.listed.map((column) => cellText(column, row))]);
    const all = `#${new URLSearchParams({ under: rows.names[total], level: rows.levelOf(parts[0]) })}`;
    const rest = parts.length > shown.length && make("p.small", `The ${shown.length} largest of ${number(parts.length)}. `, make("a.screen", { href: all }, "List them all"));
    return make("div.parts.block", grid([capital(by), ...rows.listed.map((column) => column.title)], lines, `By ${by}`), rest);
  });
}

function driversOf(rows, total) {
  const { values, format } = rows.columns.find((column) => column.title === rows.drivers?.[1]) ?? {};
  const members = values ? rows.all.filter((row) => row >= rows.totals && values[row] && rows.holds(total, row)) : [];
  if (members.length < 2) return "";
  const shown = members.sort((a, b) => Math.abs(values[b]) - Math.abs(values[a])).slice(0, MOST_DRIVERS);
  const bars = shown.map((row) => [[rows.link(row), " ", ...rows.reasonsOf(row).slice(0, 1).map(tag)], values[row]]);
  const rest = shown.reduce((left, row) => left - values[row], values[total]);
  if (members.length > shown.length || Math.abs(rest) > 0.01 * Math.abs(bars[0][1])) bars.push([["All the others"], rest]);
  bars.push([[make("b", "In total")], values[total]]);
  const [low, high] = extent([0, ...bars.map(([, value]) => value)]), share = (value) => `${(100 * value) / (high - low)}%`;
  const items = bars.map(([label, value]) => {
    const style = `margin-left:${share(Math.min(value, 0) - low)};width:${share(Math.abs(value))}`;
    return make("li", make("span", label), make("div", make(value < 0 ? "i.down" : "i", { style })), make("b", FORMATS[format](value)));
  });
  return make("div.block", make("h4", rows.drivers[0]), make("ul.bars", items));
}

function remarksOn(rows, row) {
  const fit = byId(`fit-${row}`), model = rows.texts[rows.models[row]], note = rows.texts[rows.notes[row]];
  const told = rows.reasonsOf(row).some(({ why }) => why.includes(note));
  const small = make("p.small", model && `Model: ${model}. `, !told && note);
  const [explanation, checks] = fit ? [...drawCharts(fit.content.cloneNode(true)).children] : [];
  return { remarks: [explanation, small], checks };
}

// In a list, a card has a link to itself and keeps its tables folded.
function seriesCard(rows, row, opened) {
  const facts = rows.columns.filter((column) => cellText(column, row));
  const { remarks, checks } = remarksOn(rows, row);
  const heading = opened ? make("h2", { tabindex: -1 }, rows.names[row]) : make("h3", rows.link(row));
  const summary = make(
    "div.summary",
    make("header", heading, make("span", row > 0 && rows.levelOf(row))),
    rows.reasonsOf(row).map((reason) => make("p.reason", tag(reason), " ", reason.why)),
    make("dl.facts", facts.map((column) => make("div", make("dt", column.title), make("dd", cellText(column, row))))),
    seriesChart(rows, row, opened ? "large" : ""),
    remarks,
  );
  const stock = rows.drawing.stock && stockChart(rows, row);
  const below = row < rows.totals ? [...partsOf(rows, row), driversOf(rows, row)] : [];
  return make("article.card.series", summary, stock, below, periodTables(rows, row, opened), checks);
}
