// Charts as SVG paths in a square that the page stretches. Their labels are page text, which keeps its size.

const SIDE = 1000;
const MOST_TICKS = 7;
const DAY = 86400;
const every = (seconds, shift = 0) => (date) => Math.floor((date / 1000 + shift) / seconds);
const everyMonths = (count) => (date) => Math.floor((12 * date.getUTCFullYear() + date.getUTCMonth()) / count);
// Finest first: how a tick is labelled, and which round stretch of time a date is in. Weeks start on Monday.
const STRETCHES = [
  ...[1, 5, 15, 30, 60, 300, 900, 1800, 3600, 10800, 21600, 43200].map((seconds) => ["clock", every(seconds)]),
  ...[1, 2, 3, 7, 14].map((days) => ["day", every(days * DAY, 3 * DAY)]),
  ...[1, 2, 3, 6].map((months) => ["M", everyMonths(months)]),
  ...[1, 2, 5, 10, 20, 50, 100, 500, 5000, 50000].map((years) => ["Y", everyMonths(12 * years)]),
];

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((factor) => power * factor >= least * (1 - 1e-9));
}

function valueTicks([low, high], count, fromZero) {
  if (!(low <= high)) [low, high] = [0, 1];
  if (high - low <= 1e-11 * Math.max(high, -low)) [low, high] = [Math.min(2 * low, 0), Math.max(2 * high, 0) || (low ? 0 : 1)];
  else if (low > 0 && (fromZero || low < high / 3)) low = 0;
  const step = roundStep((high - low) / (count + 1)), first = Math.floor(low / step);
  const marks = upTo(Math.ceil(high / step) - first + 1, first).map((multiple) => Number((step * multiple).toPrecision(13)));
  const size = Math.max(marks.at(-1), -marks[0]), units = [[1e12, "T"], [1e9, "B"], [1e6, "M"], [1e3, "k"]];
  const [unit, suffix] = units.find(([each]) => size >= 1e5 && size < 1e15 && size >= each && step >= each / 10) ?? [1, ""];
  const decimals = Math.max(-Math.floor(Math.log10(step / unit) + 1e-9), 0);
  const text = (mark) => (decimals > 8 || size >= 1e15 ? number(mark) : fixed(mark / unit, decimals) + suffix);
  return marks.map((mark) => [mark, mark ? text(mark) : "0"]);
}

// At the first period of each round stretch of time.
function timeTicks(axis, first, last, season) {
  const places = upTo(last - first + 1, first);
  if (!axis.unit) {
    const numbers = axis.times ?? upTo(axis.length), most = axis.labels ? 3 : MOST_TICKS - 1;
    const least = Math.max((numbers[last] - numbers[first]) / most, 1);
    const size = season ? season * Math.ceil(least / season) : roundStep(least);
    const opens = (place) => Math.floor(numbers[place] / size) > Math.floor((numbers[place - 1] ?? numbers[0] - 1) / size);
    return places.filter((place) => opens(place) && (place || !season)).map((place) => [place, axis.labels?.[place] ?? `${numbers[place]}`]);
  }
  const before = new Date(first ? axis.date(first - 1) : axis.date(0) - 1000), dates = places.map((place) => axis.date(place));
  for (const [kind, stretchOf] of STRETCHES) {
    const opening = [];
    for (let index = 0; index < dates.length && opening.length <= MOST_TICKS; index++) {
      if (stretchOf(dates[index]) !== stretchOf(dates[index - 1] ?? before)) opening.push(first + index);
    }
    if (opening.length > MOST_TICKS) continue;
    const unitAt = (place) => {
      if (kind !== "Y" && "YQM".includes(axis.unit)) return axis.unit;
      return kind === "clock" && (axis.unit === "D" || axis.times[place] % DAY === 0) ? "day" : kind;
    };
    return opening.map((place) => [place, axis.label(place, unitAt(place))]);
  }
  return [];
}

// A line with more points than columns keeps each column's first, lowest, highest and last, in their own order.
function thinned(places, valueAt, perColumn) {
  if (perColumn <= 4) return places;
  const kept = [];
  for (let left = 0; left < places.length; left += perColumn) {
    const column = places.slice(left, left + perColumn), values = column.map(valueAt);
    const chosen = [0, ...extent(values).map((value) => values.indexOf(value)), column.length - 1];
    kept.push(...[...new Set(chosen)].sort((a, b) => a - b).map((index) => column[index]));
  }
  return kept;
}

// The stretches of a layer that have no gap. A backtest's windows are separate forecasts, so they are not joined.
function runsOf(layer, first, last) {
  const runs = [];
  let open = false;
  for (let place = Math.max(first, layer.start); place <= Math.min(last, layer.start + layer.values.length - 1); place++) {
    const known = present(layer.values[place - layer.start]);
    if (!layer.joined && layer.window && (place - layer.start) % layer.window === 0) open = false;
    if (known && !open) runs.push([]);
    if (known) runs.at(-1).push(place);
    open = known || (open && layer.joined);
  }
  return runs;
}

function svgNode(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, value));
  return node;
}

function shapesOf(layer, runs, across, down, perColumn) {
  const point = (values) => (place) => `${across(place).toFixed(1)} ${down(values[place - layer.start]).toFixed(1)}`;
  const trace = (run, values) => thinned(run, (place) => values[place - layer.start], perColumn).map(point(values));
  const opening = (run) => (layer.from && run[0] === layer.start ? [`${across(layer.start - 1)} ${down(layer.from[0])}`] : []);
  if (layer.style.startsWith("stem")) {
    return [[layer.style, runs.flat().map((place) => `M${point(layer.values)(place)}V${down(0)}`)]];
  }
  const alone = runs.filter((run) => run.length + opening(run).length === 1).flat();
  if (layer.upper) {
    const outline = (run) => [...opening(run), ...trace(run, layer.upper), ...trace(run, layer.values).reverse()];
    const bars = alone.map((place) => `M${point(layer.values)(place)}L${point(layer.upper)(place)}`);
    return [[`band ${layer.style}`, runs.map((run) => `M${outline(run).join("L")}Z`)], [`bar ${layer.style}`, bars]];
  }
  const lines = runs.map((run) => `M${[...opening(run), ...trace(run, layer.values)].join("L")}`);
  const dots = layer.joined && runs[0].length <= 24 ? runs.flat() : alone;
  return [[layer.style, lines], [`${layer.style} dot`, dots.map((place) => `M${point(layer.values)(place)}h0.01`)]];
}

// `chart` has a title, an Axis and layers; `first` and `last` choose a part of the axis, and `ahead` shades the rest.
function drawChart(chart, size = "") {
  const { axis, first = 0, last = axis.length - 1, suffix = "" } = chart;
  const runs = new Map(chart.layers.map((layer) => [layer, runsOf(layer, first, last)]));
  const layers = chart.layers.filter((layer) => layer.style && runs.get(layer).length);
  const sides = (layer) => (layer.upper ? [layer.values, layer.upper] : [layer.values]);
  const values = layers.flatMap((layer) =>
    sides(layer).flatMap((side) => side.slice(Math.max(first - layer.start, 0), last + 1 - layer.start)),
  );
  const marks = valueTicks(extent(values), size === "mini" ? 2 : 5, chart.zero), [low, high] = [marks[0][0], marks.at(-1)[0]];
  const across = (place) => (last > first ? (SIDE * (place - first)) / (last - first) : SIDE / 2);
  const down = (value) => (SIDE * (high - value)) / (high - low);
  const ticks = timeTicks(axis, first, last, chart.season);

  const svg = svgNode("svg", { viewBox: `0 0 ${SIDE} ${SIDE}`, preserveAspectRatio: "none", "aria-hidden": true });
  const add = (style, parts) => parts.length && svg.append(svgNode("path", { class: style, d: parts.join("") }));
  marks.forEach(([mark]) => add(mark ? "rule" : "rule zero", [`M0 ${down(mark)}H${SIDE}`]));
  if (chart.season) add("rule zero seasonal", ticks.map(([place]) => `M${across(place)} 0V${SIDE}`));
  if (chart.ahead <= last) add("ahead", [`M${across(Math.max(chart.ahead - 1, first))} 0V${SIDE}H${SIDE}V0Z`]);
  const depth = (layer) => (layer.upper ? -1 - layers.indexOf(layer) : layer.style.startsWith("forecast") ? 1 : 0);
  for (const layer of [...layers].sort((a, b) => depth(a) - depth(b))) {
    shapesOf(layer, runs.get(layer), across, down, Math.ceil((last - first) / SIDE)).forEach((shape) => add(...shape));
  }

  const placed = (side, place, text) => make("span", { style: `${side}:${(100 * place) / SIDE}%` }, text);
  const label = `${chart.title || chart.name}. The arrow keys read its values.`;
  const plot = make(
    "div.plot",
    { tabindex: 0, role: "group", "aria-label": label },
    svg,
    make("div.up", marks.map(([mark, text]) => placed("top", down(mark), text + suffix))),
    make(ticks.length > 4 ? "div.across.many" : "div.across", ticks.map(([place, text]) => placed("left", across(place), text))),
  );
  const swatch = (layer) => make("i", { class: `${layer.style}${layer.upper ? " band" : ""}` });
  const fraction = numberLike(values), show = (value) => (Number.isInteger(value) ? number(value) : fraction(value));
  readOut(plot, first, last, across, (place) => {
    const lines = layers.filter((layer) => present(layer.values[place - layer.start])).map((layer) => {
      const text = sides(layer).map((side) => show(side[place - layer.start]) + suffix).join(" to ");
      return make("div", make("span", swatch(layer), layer.name), make("b", text));
    });
    return [make("strong", (chart.lead ?? "") + axis.label(place)), ...(lines.length ? lines : [make("div", "No value")])];
  });
  const legend = layers.filter((layer) => layer.name).map((layer) => make("span", swatch(layer), layer.name));
  if (chart.season) legend.push(make("span", make("i.zero.upright"), "Seasonal lags"));
  const gutter = Math.max(...marks.map(([, text]) => (text + suffix).length));
  const caption = make("figcaption", make("b", chart.title ?? ""), make("span.legend", legend));
  return make("figure", { class: `chart ${size}`, style: `--gutter:${gutter}` }, caption, plot);
}

// Values under the pointer, a finger or the arrow keys.
function readOut(plot, first, last, across, linesAt) {
  const cursor = make("div.cursor", { hidden: "" }), tip = make("div.tip", { hidden: "", role: "status" });
  let current = last;
  function point(place) {
    current = Math.min(Math.max(place, first), last);
    tip.replaceChildren(...linesAt(current));
    cursor.hidden = tip.hidden = false;
    const left = (plot.clientWidth * across(current)) / SIDE, beside = left + 12 + tip.offsetWidth <= plot.clientWidth;
    cursor.style.left = `${left}px`;
    tip.style.left = `${beside ? left + 12 : Math.max(left - 12 - tip.offsetWidth, -30)}px`;
  }
  function follow(event) {
    const box = plot.getBoundingClientRect();
    point(first + Math.round(((last - first) * (event.clientX - box.left)) / box.width));
  }
  const hide = () => (cursor.hidden = tip.hidden = true);
  plot.addEventListener("pointermove", follow);
  plot.addEventListener("pointerdown", follow);
  plot.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && hide());
  plot.addEventListener("focus", () => point(current));
  plot.addEventListener("blur", hide);
  plot.addEventListener("keydown", (event) => {
    const place = { ArrowLeft: current - 1, ArrowRight: current + 1, Home: first, End: last }[event.key];
    if (event.key === "Escape") hide();
    if (place === undefined || event.altKey) return;
    event.preventDefault();
    point(place);
  });
  plot.append(cursor, tip);
}

// The charts that charts.py describes.
function drawCharts(root) {
  for (const holder of root.querySelectorAll("[data-chart]")) {
    const chart = JSON.parse(holder.dataset.chart);
    const layers = chart.layers.map((layer) => (
      { start: 0, ...layer, values: unpack(layer.values), upper: layer.upper && unpack(layer.upper) }
    ));
    holder.replaceWith(drawChart({ ...chart, axis: new Axis(chart.axis), layers }, holder.dataset.size));
  }
  return root;
}
