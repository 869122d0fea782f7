// The page of a sequences model. The chart shows the rules that pass the table's filters.

const { rules, alerts } = data;
const UNITS = [["d", 86400], ["h", 3600], ["min", 60], ["s", 1]];
const TICKS = [1, 10, 60, 600, 3600, 6 * 3600, 86400, 7 * 86400, 30 * 86400, 365 * 86400];
const MOST_DOTS = 2000;

heading("Sequential rules: after the events on the left, in that order, the one on the right tends to follow.", {
  Sequences: whole(data.window_records),
  "Frequent events": whole(data.items),
  "Rules worth reading": whole(rules.total),
  "Rules that raise alerts": data.watched ? whole(alerts.count.length) : null,
  "Minimum count": whole(data.min_count),
});
showRules();
if (data.watched) showAlerts();

function duration(seconds) {
  if (seconds === null) return "";
  const [unit, length] = UNITS.find(([, length]) => seconds >= length) ?? UNITS.at(-1);
  return `${whole(Number((seconds / length).toPrecision(2)))} ${unit}`;
}

function steps(lefts) {
  const then = () => h("span", { class: "soft" }, "› ");
  const cell = (row) => items(lefts[row]).flatMap((item, place) => (place ? [then(), item] : item));
  return { ...itemLists("After", (row) => lefts[row]), cell };
}

function showRules() {
  const parent = section("rules", "Rules", [
    data.outcome
      ? "Only what came before the outcome counts. A rule is shown if it makes the outcome likelier than usual. "
      : "A rule is shown if it holds more often than it would with the same events in a random order. ",
    visible(rules.notes.join(" ")),
  ]);
  const size = rules.count.length, timed = rules.delay.some((delay) => delay !== null);
  if (!size) return parent.append(empty("No rule beats a random order."));
  const drawDelays = timed ? delayChart() : () => {};
  new Table(parent, {
    size,
    noun: "rule",
    sortedBy: "Leverage",
    columns: [
      steps(rules.if),
      itemLists("Then", (row) => rules.then[row], "outcome"),
      numbers("Count", rules.count, whole, { hint: "Sequences with all the events in order", least: 1 }),
      numbers("Confidence", rules.confidence, meter, { hint: "Of sequences with the left side", least: 100 }),
      ...(data.outcome ? [numbers("Probability", rules.probability, percent, { hint: "With open sequences" })] : []),
      ...(timed ? [numbers("Delay", rules.delay, duration, { hint: "The median time of the last step" })] : []),
      numbers("Lift", rules.lift, decimal, { hint: "Confidence, over the share of the right side", least: 1 }),
      numbers("Leverage", rules.leverage, precise, { hint: "Support, less what chance would give" }),
    ],
    onChange: drawDelays,
  });
  sayLeftOut(parent, size, rules.total, "rule", "best", command("rules", "--limit 0"));
}

function delayChart() {
  const parent = section("delays", "How soon, and how surely", "Each dot is a rule that passes the filters above.");
  const element = chart(parent, "Confidence against median delay", 420);
  const hover = (row) => `${rules.if[row].map((name) => plain(name)).join(" › ")}<br>→ <b>${plain(rules.then[row][0])}</b>`
    + `<br>${percent(rules.confidence[row])} confidence, after ${duration(rules.delay[row])}`;
  return (passing) => {
    const rows = Array.from(passing).filter((row) => rules.delay[row] > 0).slice(0, MOST_DOTS);
    const x = rows.map((row) => rules.delay[row]), range = [Math.min(...x) / 4, Math.max(...x) * 4].map(Math.log10);
    draw(element, [{
      x, y: rows.map((row) => rules.confidence[row]), mode: "markers",
      hoverinfo: "text", hovertext: rows.map(hover), marker: { size: 9, opacity: 0.8, color: SCALE.at(-1)[1] },
    }], {
      xaxis: axis("Median delay", { type: "log", range, tickvals: TICKS, ticktext: TICKS.map(duration) }),
      yaxis: axis("Confidence", { tickformat: ".3~p", range: [0, 1.05] }),
    });
  };
}

function showAlerts() {
  const parent = section("alerts", "Alerts", "The daemon raises one as soon as a key's events match a rule here.");
  if (!alerts.count.length) return parent.append(empty("No rule makes the watched event likely enough."));
  new Table(parent, {
    size: alerts.count.length,
    noun: "rule",
    sortedBy: "Probability",
    columns: [
      steps(alerts.if),
      itemLists("Then", (row) => alerts.then[row], "outcome"),
      numbers("Probability", alerts.probability, meter),
      numbers("Delay", alerts.delay, duration),
      numbers("Count", alerts.count, whole),
    ],
  });
}
