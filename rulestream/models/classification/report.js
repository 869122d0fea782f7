// The page of a model with a target.

const isRare = data.method === "rare";
const onlyClass = () => data.classes?.length === 1 && data.classes[0];
const valueOf = (item) => item.slice(item.indexOf("=") + 1);
const averaged = data.classes?.length > 1 ? ", averaged over the classes" : "";

heading(["Class rules for ", named(data.target, "item outcome"), `with their scores on held-out records${averaged}.`], () => ({
  Records: whole(data.window_records),
  "In the class": onlyClass() ? percent(onlyClass().share) : null,
  Rules: data.classes && whole(data.rules),
  Precision: data.held_out && percent(data.held_out.precision),
  Recall: data.held_out && percent(data.held_out.recall),
  Specificity: data.held_out && percent(data.held_out.specificity),
  F1: data.held_out && precise(data.held_out.f1),
}));
showRules();
keepDrawn(showCurves);
if (!isRare) keepDrawn(showGrid);

function showRules() {
  const parent = section("rules", "Rules", ""), warnings = parent.querySelector("p");
  whenPublished(() => (warnings.textContent = visible(withFlags(data.warnings.join(" ")))));
  const signed = (weight) =>
    h("span", { class: weight > 0 ? "for" : "against" }, `${weight > 0 ? "raises +" : "lowers −"}${decimal(Math.abs(weight))}`);
  const classOf = (row, table) => row.then.map((item) => chip(valueOf(item), "outcome", () => table.choose(item)));
  new Table(parent, "rules", {
    noun: "rule", sorts: "sort", page: 30,
    columns: [
      itemLists("If", "if"),
      !onlyClass() && { label: "Class", field: "then", style: "wide", cell: classOf },
      isRare
        ? numbers("Relative risk", "relative_risk", decimal, { hint: "The risk where it matches, over that elsewhere" })
        : numbers("Weight", "weight", signed, { hint: "What the rule adds to the log-odds of the class", style: "number wide" }),
      numbers("Matches", "matches", whole, { hint: "Records that match" }),
      numbers("In class", "confidence", (share) => meter(share), { hint: "The share of matching records in the class", least: 100 }),
      numbers("Finds", "local_support", (share) => meter(share), { hint: "The share of the class that matches" }),
      !isRare && numbers("Lift", "lift", decimal, { hint: "How many times more common the class is where it matches" }),
    ].filter(Boolean),
  });
}

function showCurves() {
  const { curves, held_out: heldOut } = data, only = onlyClass();
  const parent = section("curve", "Precision against recall",
    "What each threshold gives, on held-out records. Flagging more finds more of the class, with more false alarms.");
  if (!curves) return parent.append(empty("The curve is drawn when the rules are next fitted."));
  const traces = Object.entries(curves).map(([name, { threshold, precision, recall }]) => ({
    name: plain(name, 30), x: recall, y: precision, mode: recall.length < 30 ? "lines+markers" : "lines",
    line: { width: 2.5, ...(only && { color: colour("accent") }) }, hoverinfo: "text",
    hovertext: threshold.map((from, place) => `${plain(name)}<br>flagged from ${percent(from)}<br>` +
      `precision ${percent(precision[place])}, recall ${percent(recall[place])}`),
  }));
  const marks = only ? [
    {
      name: "The model's threshold", x: [heldOut.recall], y: [heldOut.precision], mode: "markers",
      marker: { size: 12, color: colour("bad") }, hovertemplate: "precision %{y:.1%}, recall %{x:.1%}<extra></extra>",
    },
    {
      name: "Chance", x: [0, 1], y: [only.share, only.share], mode: "lines", hoverinfo: "skip",
      line: dotted(),
    },
  ] : [];
  draw(chart(parent, "Precision against recall", 380), [...traces, ...marks], {
    xaxis: shareAxis("Recall"), yaxis: shareAxis("Precision"), ...LEGEND,
  });
}

function showGrid() {
  const { grid, tuned } = data;
  const parent = section("grid", "Tuning grid", grid ? [
    `Cross-validated ${data.tuning.objective} of the search alone, before its rules are weighed. `,
    "A larger m favours rules that cover more records. ",
    `The model uses m ${tuned.m}, beam ${tuned.beam} and length ${tuned.length}, which is framed if it is a cell.`,
  ] : "");
  if (!grid) return parent.append(empty("There is no grid yet. ", command("tune"), " searches one for better rules."));
  const [ms, beams, lengths] = ["m", "beam", "length"].map((name) =>
    [...new Set(grid.map((cell) => cell[name]))].sort((a, b) => a - b));
  const scores = grid.map(({ score }) => score).sort((a, b) => a - b);
  const panels = parent.appendChild(h("div", { class: "panels" }));
  const elements = beams.map((beam) => chart(panels, `Scores with beam ${beam}`, 290));
  const steps = (title, values) =>
    axis(title, { tickvals: [...values.keys()], ticktext: values.map(String), showgrid: false, fixedrange: true });
  beams.forEach((beam, place) => {
    const cells = ms.map((m) => lengths.map((length) =>
      grid.find((cell) => cell.m === m && cell.beam === beam && cell.length === length)));
    const x = lengths.indexOf(tuned.length), y = ms.indexOf(tuned.m);
    const frame = { x0: x - 0.5, x1: x + 0.5, y0: y - 0.5, y1: y + 0.5, line: { color: colour("bad"), width: 3 } };
    draw(elements[place], [{
      type: "heatmap", z: cells.map((row) => row.map(({ score }) => score)), xgap: 2, ygap: 2, showscale: false,
      // The colours spread over the better cells, since a few very poor ones would flatten them.
      zmin: scores[scores.length >> 2] - 1e-6, zmax: scores.at(-1), colorscale: [[0, "#eef3fb"], [1, "#1f56b3"]],
      texttemplate: "%{z:.3f}", textfont: { size: 11 }, hoverinfo: "text",
      hovertext: cells.map((row) => row.map(({ m, length, score, rules: count }) =>
        `m ${m}, beam ${beam}, length ${length}<br>score ${precise(score)}, with ${whole(count)} rules`)),
    }], {
      title: { text: `Beam ${beam}`, font: { size: 13 } },
      xaxis: steps("Most conditions in a rule", lengths), yaxis: steps("m", ms),
      shapes: beam === tuned.beam && x >= 0 && y >= 0 ? [{ type: "rect", ...frame }] : [],
    });
  });
}
