// The page of a sequences model. The chart shows the rules that pass the table's filters.

const UNITS = [["d", 86400], ["h", 3600], ["min", 60], ["s", 1]];
const TICKS = [1, 10, 60, 600, 3600, 6 * 3600, 86400, 7 * 86400, 30 * 86400, 365 * 86400];
const MOST_DOTS = 2000;

heading("Sequential rules: after the events on the left, in that order, the one on the right tends to follow.", () => ({
  Sequences: whole(data.window_records),
  "Frequent events": whole(data.items),
  Rules: whole(data.rules),
  "Rules that raise alerts": data.alerts && whole(data.alerts.total),
  "Minimum count": whole(data.min_count),
}));
showRules();
if (data.alerts) showAlerts();

function duration(seconds) {
  if (seconds === null) return "";
  const [unit, length] = UNITS.find(([, length]) => seconds >= length) ?? UNITS.at(-1);
  return `${whole(Number((seconds / length).toPrecision(2)))} ${unit}`;
}

function steps() {
  const lefts = itemLists("After", "if"), then = () => h("span", { class: "soft" }, "› ");
  return { ...lefts, cell: (row, table) => lefts.cell(row, table).flatMap((item, at) => (at ? [then(), item] : item)) };
}

function showRules() {
  const parent = section("rules", "Rules", data.outcome
    ? "Only what came before the outcome counts. A rule is shown if it makes the outcome likelier than usual."
    : "A rule is shown if it holds more often than it would with the same events in a random order.");
  const delays = delayChart((row) => table.showOnly(row, `${row.if.join(" › ")} → ${row.then}`));
  const table = new Table(parent, "rules", {
    noun: "rule", sorts: "sort", question: { sort: "leverage" }, onChange: delays.show, onPoint: delays.point,
    columns: [
      steps(),
      itemLists("Then", "then", "outcome"),
      numbers("Count", "count", whole, { hint: "Sequences with all the events in order", least: 1 }),
      numbers("Confidence", "confidence", (share) => meter(share), { hint: "Of sequences with the left side", least: 100 }),
      numbers("Probability", "probability", percent, { hint: "With open sequences", optional: true }),
      numbers("Delay", "delay", duration, { hint: "The median time of the last step", optional: true, isNumber: false }),
      numbers("Lift", "lift", decimal, { hint: "Confidence, over the share of the right side", least: 1 }),
      numbers("Leverage", "leverage", precise, { hint: "Support, less what chance would give" }),
    ],
  }).offerAll();
}

function delayChart(onRule) {
  const parent = section("delays", "How soon, and how surely",
    "Each dot is one of the first rules that pass the filters above. Click one to find it in the table.");
  const element = chart(parent, "Confidence against median delay", 420);
  const hover = (row) => `${row.if.map((name) => plain(name)).join(" › ")}<br>→ <b>${plain(row.then[0])}</b>`
    + `<br>${percent(row.confidence)} confidence, after ${duration(row.delay)}`;
  let dots = [];
  const show = async (rows) => {
    dots = rows.filter((row) => row.delay > 0).slice(0, MOST_DOTS);
    parent.hidden = !dots.length;
    if (!dots.length) return;
    const x = dots.map((row) => row.delay), range = [Math.min(...x) / 4, Math.max(...x) * 4].map(Math.log10);
    await draw(element, [{
      x, y: dots.map((row) => row.confidence), mode: "markers",
      hoverinfo: "text", hovertext: dots.map(hover), marker: { size: 9, opacity: 0.8, color: colour("accent") },
    }], {
      xaxis: axis("Median delay", { type: "log", range, tickvals: TICKS, ticktext: TICKS.map(duration) }),
      yaxis: axis("Confidence", { tickformat: ".3~p", range: [0, 1.05] }),
    });
    listen(element, "plotly_click", ({ points }) => onRule(dots[points[0].pointNumber]));
  };
  return { show, point: (row) => pointAt(element, dots, row) };
}

function showAlerts() {
  const parent = section("alerts", "Alerts", "The daemon raises one as soon as a key's events match a rule here.");
  new Table(parent, "alerts", {
    noun: "rule", question: { order: "probability" },
    source: { ask: (question) => new FileSource(data.alerts).ask(question) }, // they come with the figures
    columns: [
      steps(),
      itemLists("Then", "then", "outcome"),
      numbers("Probability", "probability", (share) => meter(share)),
      numbers("Delay", "delay", duration),
      numbers("Count", "count", whole),
    ],
  });
}
