// The two charts of association rules, for the report and for a notebook.

const { rules } = data;
const leftOf = (row) => rules.sides[rules.if[row]];
const rightOf = (row) => rules.sides[rules.then[row]].map((name) => (rules.negated[row] ? `not ${name}` : name));

// Returns what draws some rows. A click on an item or a rule goes to `onItem` or `onRule`.
function ruleCharts({ hint = "", onItem = () => {}, onRule = () => {} } = {}) {
  const spread = section("scatter", "Support against confidence",
    "Each dot is a rule. Of rules that overlap, the highest lift is drawn.", "half");
  const linked = section("graph", "Rule graph",
    `The first rules. Items lead to a rule's dot, and its arrow to the outcome. ${hint}`, "half");
  const scatter = chart(spread, "Support against confidence, coloured by lift", 460);
  const graph = chart(linked, "The first rules as a graph", 460);
  const listen = (element, event, listener) => {
    element.removeAllListeners(event);
    element.on(event, listener);
  };
  return async (rows) => {
    const dots = thinned(rows), lifts = dots.map((row) => Math.log10(rules.lift[row]));
    const [low, high] = dots.length ? [Math.min(...lifts), Math.max(...lifts)] : [0, 1];
    const colours = { colorscale: SCALE, cmin: low - 0.01, cmax: high + 0.01 };
    await drawScatter(scatter, dots, lifts, colours);
    await drawGraph(graph, graphed(rows, graph.clientWidth < 420 ? 10 : 20), colours);
    for (const drawn of [scatter, graph]) listen(drawn, "plotly_click", ({ points }) => onRule(points[0].customdata));
    listen(graph, "plotly_clickannotation", ({ annotation }) => onItem(annotation.name));
  };
}

// The rule with the highest lift in each cell of a grid, weakest first so that the strongest lie on top.
function thinned(rows, cells = 48) {
  const best = new Map();
  const [x, y] = [(row) => Math.log(rules.count[row]), (row) => rules.confidence[row]].map((value) => {
    let low = Infinity, high = -Infinity;
    for (const row of rows) low = Math.min(low, value(row)), high = Math.max(high, value(row));
    return (row) => Math.round((cells * (value(row) - low)) / (high - low || 1));
  });
  for (const row of rows) {
    const cell = rows.length > 1500 ? x(row) * (cells + 1) + y(row) : row;
    if (!(rules.lift[best.get(cell)] >= rules.lift[row])) best.set(cell, row);
  }
  return [...best.values()].sort((a, b) => rules.lift[a] - rules.lift[b]);
}

function drawScatter(element, rows, lifts, colours) {
  const ticks = [0.1, 0.5, 0.9].map((share) => colours.cmin + share * (colours.cmax - colours.cmin));
  const colorbar = colourBar("Lift", { tickvals: ticks, ticktext: ticks.map((tick) => precise(10 ** tick)) });
  const x = rows.map((row) => rules.support[row]), wide = Math.max(...x) > 5 * Math.min(...x);
  const scale = wide ? { type: "log", dtick: "D2" } : { type: "linear" };
  return draw(element, [{
    customdata: rows, x, y: rows.map((row) => rules.confidence[row]), mode: "markers",
    hoverinfo: "text", hovertext: rows.map(hover),
    marker: { ...colours, color: lifts, size: rows.length > 300 ? 6 : 9, opacity: 0.85, colorbar },
  }], {
    xaxis: rows.length ? axis("Support", { tickformat: ".3~p", ...scale }) : shareAxis("Support"),
    yaxis: rows.length ? axis("Confidence", { tickformat: ".3~p" }) : shareAxis("Confidence"),
  });
}

// A rule and its reverse would say the same twice, so each set of items is drawn once.
function graphed(rows, most) {
  const chosen = new Map();
  for (const row of rows) {
    const key = [...leftOf(row), ...rightOf(row)].sort().join("\n");
    if (!chosen.has(key) && chosen.set(key, row).size === most) break;
  }
  const greatest = Math.max(...[...chosen.values()].map((row) => rules.count[row]));
  return [...chosen.values()].map((row) => ({
    left: leftOf(row), right: rightOf(row), row, hover: hover(row),
    size: Math.sqrt(rules.count[row] / greatest), shade: Math.log10(rules.lift[row]),
  }));
}

function hover(row) {
  const side = (names) => names.map((name) => plain(name)).join("<br>+ ");
  const figures = `${percent(rules.confidence[row])} confidence, lift ${decimal(rules.lift[row])}`;
  const records = plural(rules.count[row], "record");
  return `${side(leftOf(row))}<br>→ <b>${side(rightOf(row))}</b><br>${figures}<br>${records}`;
}
