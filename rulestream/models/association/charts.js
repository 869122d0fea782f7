// The two charts of association rules, for the report and for a notebook.

const MOST_DOTS = 1500, MOST_GRAPHED = 20;
const PIXELS_PER_LETTER = 1.3; // of the graph's width, for each letter of its labels
const rightOf = (row) => row.then.map((name) => (row.negated ? `not ${name}` : name));

// `show` draws some rows, and `point` marks one. A click on an item or a rule goes to `onItem` or `onRule`.
function ruleCharts({ hint = "", onItem = () => {}, onRule = () => {} } = {}) {
  const spread = section("scatter", "Support against confidence",
    `Each dot is a rule${data.served ? `, up to the first ${whole(MOST_DOTS)}` : ""}. ` +
    "Of rules that overlap, the highest lift is drawn.", "half");
  const linked = section("graph", "Rule graph",
    `The first rules. Items lead to a rule's dot, and its arrow to the outcome. ${hint}`, "half");
  const scatter = chart(spread, "Support against confidence, coloured by lift", 460);
  const graph = chart(linked, "The first rules as a graph", 460);
  let dots = [];
  const show = async (rows) => {
    dots = thinned(rows);
    const lifts = dots.map((row) => Math.log10(row.lift));
    const [low, high] = dots.length ? [Math.min(...lifts), Math.max(...lifts)] : [0, 1];
    const colours = { colorscale: SCALE, cmin: low - 0.01, cmax: high + 0.01 };
    await drawScatter(scatter, dots, lifts, colours);
    const linkedRules = graphed(rows, graph.clientWidth / PIXELS_PER_LETTER);
    await drawGraph(graph, linkedRules, colours);
    listen(scatter, "plotly_click", ({ points }) => onRule(dots[points[0].pointNumber]));
    listen(graph, "plotly_click", ({ points }) => onRule(linkedRules[points[0].pointNumber].row));
    listen(graph, "plotly_clickannotation", ({ annotation }) => onItem(annotation.name));
  };
  return { show, point: (row) => pointAt(scatter, dots, row) };
}

// The rule with the highest lift in each cell of a grid, weakest first so that the strongest lie on top.
function thinned(rows, cells = 48) {
  const best = new Map();
  const [x, y] = [(row) => Math.log(row.count), (row) => row.confidence].map((value) => {
    let low = Infinity, high = -Infinity;
    for (const row of rows) low = Math.min(low, value(row)), high = Math.max(high, value(row));
    return (row) => Math.round((cells * (value(row) - low)) / (high - low || 1));
  });
  for (const row of rows) {
    const cell = rows.length > MOST_DOTS ? x(row) * (cells + 1) + y(row) : row;
    if (!(best.get(cell)?.lift >= row.lift)) best.set(cell, row);
  }
  return [...best.values()].sort((a, b) => a.lift - b.lift);
}

function drawScatter(element, rows, lifts, colours) {
  const ticks = [0.1, 0.5, 0.9].map((share) => colours.cmin + share * (colours.cmax - colours.cmin));
  const colorbar = colourBar("Lift", { tickvals: ticks, ticktext: ticks.map((tick) => precise(10 ** tick)) });
  const x = rows.map((row) => row.support), wide = Math.max(...x) > 5 * Math.min(...x);
  const scale = wide ? { type: "log", dtick: "D2" } : { type: "linear" };
  return draw(element, [{
    x, y: rows.map((row) => row.confidence), mode: "markers",
    hoverinfo: "text", hovertext: rows.map(hover),
    marker: { ...colours, color: lifts, size: rows.length > 300 ? 6 : 9, opacity: 0.85, colorbar },
  }], {
    xaxis: rows.length ? axis("Support", { tickformat: ".3~p", ...scale }) : shareAxis("Support"),
    yaxis: rows.length ? axis("Confidence", { tickformat: ".3~p" }) : shareAxis("Confidence"),
  });
}

// A rule and its reverse would say the same twice, so each set of items is drawn once.
function graphed(rows, mostLetters) {
  const chosen = new Map(), names = new Set();
  for (const row of rows) {
    const key = [...row.if, ...rightOf(row)].sort().join("\n");
    if (!chosen.has(key)) chosen.set(key, row);
    for (const name of [...row.if, ...row.then]) names.add(name);
    const letters = [...names].reduce((sum, name) => sum + Math.min(name.length, LABEL_LETTERS), 0);
    if (chosen.size === MOST_GRAPHED || letters > mostLetters) break;
  }
  const greatest = Math.max(...[...chosen.values()].map((row) => row.count));
  return [...chosen.values()].map((row) => ({
    left: row.if, right: rightOf(row), row, hover: hover(row),
    size: Math.sqrt(row.count / greatest), shade: Math.log10(row.lift),
  }));
}

function hover(row) {
  const side = (names) => names.map((name) => plain(name)).join("<br>+ ");
  const figures = `${percent(row.confidence)} confidence, lift ${decimal(row.lift)}`;
  const records = plural(row.count, "record");
  return `${side(row.if)}<br>→ <b>${side(rightOf(row))}</b><br>${figures}<br>${records}`;
}
