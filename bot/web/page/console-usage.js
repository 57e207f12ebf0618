// Usage and cost, as charts and as tables.

import { empty, field, select } from "./console-page.js";
import { el } from "./render.js";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const whole = new Intl.NumberFormat("en");
const dollars = (usd) => usd.toLocaleString("en", { style: "currency", currency: "USD", maximumFractionDigits: usd < 0.1 ? 4 : 2 });
const MEASURES = { usd: { name: "Cost", show: dollars }, tokens: { name: "Tokens", show: compact.format } };

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// roundUp gives a top for an axis whose half is a round number too.
function roundUp(most) {
  const unit = 10 ** Math.floor(Math.log10(most || 1));
  return [1, 2, 4, 6, 8, 10].find((n) => n * unit >= most) * unit;
}

// Widths are in per cent, so that a chart fits any screen while its words keep their size.
function columns(days, month, key) {
  const { name, show } = MEASURES[key];
  const [year, number] = month.split("-").map(Number);
  const count = new Date(Date.UTC(year, number, 0)).getUTCDate();
  const top = roundUp(Math.max(...days.map((day) => day[key])));
  const y = (value) => 170 - (150 * value) / top;
  const x = (day) => `${(100 * day) / count}%`;
  const plot = svg("svg", { x: "14%", width: "86%" },
    ...[0, top / 2, top].map((value) => svg("line", { x1: 0, x2: "100%", y1: y(value), y2: y(value) })),
    ...days.filter((day) => day[key]).map((day) => {
      const height = Math.max(1, 170 - y(day[key]));
      return svg("rect", { x: x(Number(day.name.slice(8)) - 0.85), width: x(0.7), y: 170 - height, height, rx: 2 }, svg("title", {}, `${day.name}: ${show(day[key])}`));
    }),
    ...[1, 8, 15, 22, count].map((day) => svg("text", { x: day === count ? "100%" : x(day - 0.5), y: 190, "text-anchor": day === count ? "end" : "middle" }, day)));
  const labels = [0, top / 2, top].map((value) => svg("text", { x: "12.5%", y: y(value) + 4, "text-anchor": "end" }, show(value)));
  return svg("svg", { class: "chart", height: 196, role: "img", "aria-label": `${name} by day. The table that follows has the figures.` }, plot, ...labels);
}

function bars(rows, key) {
  const shown = rows.toSorted((a, b) => b[key] - a[key]).slice(0, 8);
  return el("div", "bars", ...shown.map((row) => el("div", "",
    el("span", "clipped", row.name), el("span", "small", MEASURES[key].show(row[key])),
    svg("svg", { class: "chart", height: 6, "aria-hidden": true }, svg("rect", { width: `${(100 * row[key]) / (shown[0][key] || 1)}%`, height: 6, rx: 3 })))));
}

function figure(heading, noun, chart, rows) {
  const line = (tag, cells) => el("tr", "", ...cells.map((cell) => el(tag, "", cell)));
  const table = el("table", "", el("thead", "", line("th", [noun, "Requests", "Tokens", "Cost"])),
    el("tbody", "", ...rows.map((row) => line("td", [row.name, whole.format(row.requests), whole.format(row.tokens), dollars(row.usd)]))));
  return el("section", "panel", el("h2", "", heading), chart, el("details", "", el("summary", "small", "As a table"), table));
}

function report({ days, models, people }, month, key) {
  if (!days) return [empty("Nothing was used", "Requests to a model are counted here, by days in UTC.")];
  const sum = (of) => days.reduce((total, day) => total + day[of], 0);
  const tile = (label, value) => el("div", "panel", el("span", "small", label), el("strong", "", value));
  const { name } = MEASURES[key];
  return [
    el("div", "tiles", tile("Cost", dollars(sum("usd"))), tile("Tokens", compact.format(sum("tokens"))), tile("Requests", whole.format(sum("requests")))),
    sum("unpriced") && el("p", "small", `The cost leaves out ${whole.format(sum("unpriced"))} tokens that have no known price.`),
    figure(`${name} by day, in UTC`, "Day", columns(days, month, key), days.toSorted((a, b) => a.name.localeCompare(b.name))),
    figure(`${name} by model`, "Model", bars(models, key), models),
    people && figure(`${name} by person`, "Person", bars(people, key), people),
  ].filter(Boolean);
}

export function usage(page) {
  page.name("Usage");
  const now = new Date();
  const months = Array.from({ length: 13 }, (_, i) => new Date(Date.UTC(now.getUTCFullYear(), now.getUTCMonth() - i)));
  const month = select(Object.fromEntries(months.map((m) => [m.toISOString().slice(0, 7), m.toLocaleDateString([], { month: "long", year: "numeric", timeZone: "UTC" })])));
  const of = select(page.me.role === "admin" ? { all: "Everyone", own: "You" } : { own: "You" });
  const measure = select({ usd: "Cost", tokens: "Tokens" });
  const filters = el("div", "filters", field("Month", month), field("Whose", of), field("Chart", measure));
  const shown = el("div", "report");
  let latest = 0;
  const load = async () => {
    const mine = ++latest;
    const spending = await page.get("usage", { month: month.value, of: of.value });
    if (mine === latest) shown.replaceChildren(...report(spending, month.value, measure.value));
  };
  filters.onchange = () => page.attempt(load);
  page.body.append(filters, shown);
  return load();
}
