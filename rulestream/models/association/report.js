// The page of a transactions model. The charts show the rules that pass the table's filters.

const { rules, changes } = data;
const leftOf = (row) => rules.sides[rules.if[row]], rightOf = (row) => rules.sides[rules.then[row]];

heading("Association rules: records with the items on the left tend to have the item on the right.", {
  Records: whole(data.window_records),
  "Frequent items": whole(data.items),
  "Rules worth reading": whole(rules.in_view),
  "Changed rules": changes.problem ? null : whole(changes.total),
  "Minimum count": whole(data.min_count),
});
showRules();
showChanges();

function showRules() {
  const removals = Object.entries(rules.removed).map(([why, count]) => `${why} removed ${plural(count, "rule")}.`);
  const parent = section("rules", "Rules", [
    "Confidence is how often the rule holds, and lift how many times more often than chance. ",
    visible([...removals, ...rules.remarks].join(" ")),
  ]);
  const size = rules.count.length;
  if (!size) {
    const why = removals.length ? "none passed" : `no two items are together in ${plural(data.min_count, "record")}`;
    return parent.append(empty(`There are no rules: ${why}.`));
  }
  const table = new Table(parent, {
    size,
    noun: "rule",
    sortedBy: "Leverage",
    columns: [
      itemLists("If", leftOf),
      itemLists("Then", rightOf, "outcome"),
      numbers("Count", rules.count, whole, { hint: "Records with both sides", least: 1 }),
      numbers("Support", rules.support, smallPercent, { hint: "The share of records with both sides" }),
      numbers("Confidence", rules.confidence, meter, { hint: "Of records with the left side", least: 100 }),
      numbers("Lift", rules.lift, decimal, { hint: "Confidence, over the share of the right side", least: 1 }),
      numbers("Leverage", rules.leverage, precise, { hint: "Support, less what chance would give" }),
    ],
    rowStyle: (row) => (row >= rules.in_view ? "flawed" : null),
    onChange: (rows) => drawRules(rows),
  });
  const drawRules = ruleCharts(table);
  if (size > rules.in_view) offerFlawed(table);
  sayLeftOut(parent, size, rules.in_view + rules.flawed, "rule", "best", command("rules", "--all --limit 0"));
}

function offerFlawed(table) {
  const box = h("input", { type: "checkbox", checked: !rules.in_view });
  const update = () => table.require("worth reading", !box.checked && ((row) => row < rules.in_view));
  box.addEventListener("change", update);
  const title = "Misleading, redundant or insignificant rules. They are in italics.";
  table.controls.append(h("label", { title }, box, `Also ${plural(table.size - rules.in_view, "weak rule")}`));
  table.reorder(); // they come after the others
  update();
}

function ruleCharts(table) {
  const spread = section("scatter", "Support against confidence",
    "Each dot is a rule that passes the filters above. Of rules that overlap, the highest lift is drawn.", "half");
  const linked = section("graph", "Rule graph",
    "The table's first rules. Items lead to a rule's dot, and its arrow to the outcome. Click an item to search.",
    "half");
  const scatter = chart(spread, "Support against confidence, coloured by lift", 460);
  const graph = chart(linked, "The first rules as a graph", 460);
  return async (rows) => {
    const dots = thinned(rows), lifts = dots.map((row) => Math.log10(rules.lift[row]));
    const colours = { colorscale: SCALE, cmin: Math.min(...lifts) - 0.01, cmax: Math.max(...lifts) + 0.01 };
    drawScatter(scatter, dots, lifts, colours);
    await drawGraph(graph, graphed(rows, graph.clientWidth < 420 ? 10 : 20), colours);
    graph.removeAllListeners("plotly_clickannotation");
    graph.on("plotly_clickannotation", ({ annotation: { name } }) => {
      table.scope.value = "";
      table.search(name.includes('"') ? name.replaceAll('"', " ") : `"${name}"`);
    });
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
  draw(element, [{
    x, y: rows.map((row) => rules.confidence[row]), mode: "markers",
    hoverinfo: "text", hovertext: rows.map(hover),
    marker: { ...colours, color: lifts, size: rows.length > 300 ? 6 : 9, opacity: 0.85, colorbar },
  }], {
    xaxis: axis("Support", { type: wide ? "log" : "linear", tickformat: ".3~p", ...(wide && { dtick: "D2" }) }),
    yaxis: axis("Confidence", { tickformat: ".3~p" }),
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
    left: leftOf(row), right: rightOf(row), hover: hover(row),
    size: Math.sqrt(rules.count[row] / greatest), shade: Math.log10(rules.lift[row]),
  }));
}

function hover(row) {
  const side = (names) => names.map((name) => plain(name)).join("<br>+ ");
  const figures = `${percent(rules.confidence[row])} confidence, lift ${decimal(rules.lift[row])}`;
  const records = plural(rules.count[row], "record");
  return `${side(leftOf(row))}<br>→ <b>${side(rightOf(row))}</b><br>${figures}<br>${records}`;
}

function showChanges() {
  const { earlier, later, min_support: least } = changes;
  const among = least ? `, for rules with a support of ${smallPercent(least)} in either` : "";
  const compared = `The window's first ${plural(earlier, "record")} against its last ${whole(later)}${among}. `;
  const parent = section("changes", "What changed",
    changes.problem ? [] : [compared, command("changes", "--since 7d"), " compares other periods."]);
  if (changes.problem) return parent.append(empty(sentence(changes.problem)));
  if (!changes.total) return parent.append(empty("No rule differs by more than chance."));
  const shift = (label, name, format) => {
    const before = changes[`${name}_before`], now = changes[`${name}_now`];
    return {
      label, style: "number wide", values: now.map((value, row) => value - before[row]), hint: "Sorts by the change",
      cell: (row) => [h("span", { class: "soft" }, `${format(before[row])} → `), format(now[row])],
    };
  };
  const kind = (row) => changes.change[row];
  new Table(parent, {
    size: changes.change.length,
    noun: "change",
    columns: [
      { label: "Change", style: "narrow", text: kind, cell: (row) => h("span", { class: kind(row) }, kind(row)) },
      itemLists("If", (row) => changes.if[row]),
      itemLists("Then", (row) => changes.then[row], "outcome"),
      shift("Confidence", "confidence", percent),
      shift("Support", "support", smallPercent),
    ],
  });
  sayLeftOut(parent, changes.change.length, changes.total, "change", "surest", command("changes", "--limit 0"));
}
