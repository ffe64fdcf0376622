// Numbers, dates, CSV and small pieces of the page. Users' text only ever becomes a text node.

const MINUS = "\u2212";
const MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
const LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const byId = (id) => document.getElementById(id);
const present = Number.isFinite;
const upTo = (count, first = 0) => Array.from({ length: Math.max(count, 0) }, (_, index) => first + index);
const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const shorten = (value) => Number(value.toPrecision(15));

// make("td.n", {title: "..."}, child, ...). A child that is false or empty is passed over.
function make(selector, ...contents) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  if (classes.length) made.className = classes.join(" ");
  for (const content of contents.flat()) {
    if (content instanceof Node || typeof content === "string") made.append(content);
    else if (content) Object.entries(content).forEach(([name, value]) => made.setAttribute(name, value));
  }
  return made;
}

function button(text, action) {
  const made = make("button", { type: "button" }, text);
  made.addEventListener("click", action);
  return made;
}

// The reverse of packing.py.
function unpack(text) {
  const [decimals, letters] = text.split(":"), unit = 10 ** Math.abs(decimals), values = [];
  let whole = 0, code = 0, weight = 1;
  for (const letter of letters) {
    const bits = LETTERS.indexOf(letter);
    code += (bits & 31) * weight;
    weight *= 32;
    if (bits & 32) continue;
    whole = code ? whole + (code % 2 ? (code - 1) / 2 : -code / 2) : 0;
    values.push(code ? (decimals < 0 ? whole * unit : whole / unit) : NaN);
    code = 0;
    weight = 1;
  }
  return values;
}

const formatters = [];
function fixed(value, decimals) {
  const options = { minimumFractionDigits: decimals, maximumFractionDigits: decimals, roundingMode: "halfEven" };
  const text = (formatters[decimals] ??= new Intl.NumberFormat("en", options)).format(value);
  return text.replace("-", /[1-9]/.test(text) ? MINUS : "");
}

// Every whole digit, and three significant ones, as in words.py.
function number(value) {
  const size = Math.abs(value);
  if (!present(value)) return "";
  if (size === 0) return "0";
  if (size < 1e-4 || size >= 1e15) return value.toExponential(2).replace(/\.?0+e/, "e").replaceAll("-", MINUS);
  const decimals = Math.max(2 - Math.floor(Math.log10(size)), 0), text = fixed(value, decimals);
  return decimals && (size < 1 || Number.isInteger(value)) ? text.replace(/\.?0+$/, "") : text;
}

// One way to write all these values, with enough decimals to tell them apart.
function numberLike(values) {
  const [low, high] = extent(values), sizes = values.filter(present).map(Math.abs);
  const typical = sizes.reduce((sum, size) => sum + size / sizes.length, 0);
  if (typical && (typical < 1e-4 || typical >= 1e15)) return number;
  const wanted = typical ? Math.max(2 - Math.floor(Math.log10(Math.min(typical, 3 * (high - low) || typical))), 0) : 0;
  const decimals = upTo(Math.min(wanted, 8)).find((count) => sizes.every((size) => Number(size.toFixed(count)) === size));
  return (value) => (present(value) ? fixed(value, decimals ?? Math.min(wanted, 8)) : "");
}

function extent(values) {
  let low = Infinity, high = -Infinity;
  for (const value of values) {
    if (value < low) low = value;
    if (value > high) high = value;
  }
  return [low, high];
}

const percent = (share, decimals = 1) => (Math.abs(share) < 1e6 ? fixed(100 * share, decimals) : number(100 * share)) + "%";
const FORMATS = {
  number,
  percent: (share) => percent(share),
  share: (share) => percent(share, 0),
  signed: (value) => (value > 0 ? "+" : "") + number(value),
  change: (share) => (share >= 0.0005 ? "+" : "") + percent(share),
  range: (low, high) => `${number(low)} to ${number(high)}`,
};

function cellText(column, row) {
  return present(column.values[row]) ? FORMATS[column.format](column.values[row], column.upper?.[row]) : "";
}

// The periods of a chart: dates if it has a unit, and otherwise labels or numbers.
class Axis {
  constructor({ noun, unit, times, labels }) {
    Object.assign(this, { noun, unit, labels, times: times && unpack(times) });
    this.length = (labels ?? this.times).length;
  }

  date(place) {
    return new Date(1000 * this.times[place]);
  }

  label(place, unit = this.unit) {
    if (!unit) return this.labels?.[place] ?? `${capital(this.noun)} ${this.times[place]}`;
    const date = this.date(place), year = date.getUTCFullYear(), month = date.getUTCMonth();
    const day = `${date.getUTCDate()} ${MONTHS[month]}`, clock = date.toISOString().slice(-13, -5).replace(/:00$/, "");
    const texts = { Y: `${year}`, Q: `Q${Math.floor(month / 3) + 1} ${year}`, M: `${MONTHS[month]} ${year}`, day, clock };
    return texts[unit] ?? (unit === "D" ? `${day} ${year}` : `${day} ${year} ${clock}`);
  }

  // As a spreadsheet reads it.
  plain(place) {
    if (!this.unit) return this.labels?.[place] ?? this.times[place];
    return this.date(place).toISOString().slice(0, this.unit === "s" ? -5 : -14).replace("T", " ");
  }
}

// Numbers stay numbers. Text that a spreadsheet would run as a formula gets an apostrophe, as in the tables we write.
function csvCell(value) {
  if (typeof value !== "string") return present(value) ? String(shorten(value)) : "";
  const safe = /^[=+\-@\t\r]/.test(value) && !/^[+-]?[0-9.]*$/.test(value) ? `'${value}` : value;
  return /[",;\t\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

function download(name, rows) {
  const lines = rows.map((row) => `${row.map(csvCell).join(",")}\r\n`);
  const href = URL.createObjectURL(new Blob(["\ufeff", lines.join("")], { type: "text/csv" }));
  make("a", { href, download: `${name.replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 80)}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

// Cells are text or nodes. All but the first `labels` columns are numbers.
function grid(headings, rows, caption = "", labels = 1) {
  const line = (tag, cells) => make("tr", cells.map((cell, place) => make(place < labels ? tag : `${tag}.n`, cell)));
  const body = make("tbody");
  rows.forEach((row) => body.append(line("td", row)));
  const table = make("table", caption && make("caption", caption), make("thead", line("th", headings)), body);
  return make(rows.length <= 18 ? "div.scroll.block" : "div.scroll", table);
}
