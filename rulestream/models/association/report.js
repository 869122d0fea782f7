// The page of a transactions model. The charts show the rules that the table lists.

heading("Association rules: records with the items on the left tend to have the item on the right.", () => ({
  Records: whole(data.window_records),
  Segment: data.segment && named(data.segment),
  "Frequent items": whole(data.items),
  [data.folds ? "Bundles" : "Rules"]: whole(data.rules),
  "Minimum count": whole(data.min_count),
}));
const ruleTable = showRules();
if (data.segmented) showSegments();
showChanges();

function showRules() {
  const parent = section("rules", "Rules", [
    "Confidence is how often the rule holds, and lift how many times more often than chance. ",
    data.folds ? "A row stands for a bundle of items that go together, and opens to show its other rules." : "",
  ]);
  const charts = ruleCharts({
    hint: "Click an item or a dot, here or in the table, to narrow the table to it.",
    onItem: (name) => table.choose(name),
    onRule: (row) => table.showOnly(row, `${row.if.join(", ")} → ${row.then.join(", ")}`),
  });
  const fold = (row) => {
    const isOpen = table.opened.has(ruleKey(row));
    const attributes = { class: "fold", onclick: () => table.toggle(row), "aria-expanded": `${isOpen}` };
    return row.similar ? h("button", attributes, isOpen ? "▾ " : "▸ ", whole(row.similar)) : [];
  };
  const table = new Table(parent, "rules", {
    noun: "rule", sorts: "sort", question: { sort: "leverage" }, batch: MOST_DOTS,
    onChange: charts.show, onPoint: charts.point,
    columns: [
      itemLists("If", "if"),
      itemLists("Then", "then", "outcome"),
      numbers("Count", "count", whole, { hint: "Records with both sides", least: 1 }),
      numbers("Support", "support", smallPercent, { hint: "The share of records with both sides" }),
      numbers("Confidence", "confidence", (share) => meter(share), { hint: "Of records with the left side", least: 100 }),
      numbers("Elsewhere", "rest_confidence", percent, { hint: "In the other segments", optional: true, isNumber: false }),
      numbers("Lift", "lift", decimal, { hint: "Confidence, over the share of the right side", least: 1 }),
      numbers("Leverage", "leverage", precise, { hint: "Support, less what chance would give" }),
      numbers("Value", "value", decimal, { hint: "What the rule is worth, in the money of the prices", optional: true }),
      { label: "Similar", field: "similar", style: "number", cell: fold, hint: "The bundle's other rules", optional: true },
    ],
  });
  return table.offerAll();
}

// The columns of a table that compares two sets of baskets. `fields` names a measure's field in each.
function comparison(label, verdict, fields) {
  const lefts = itemLists("If", "if");
  const shift = (label, name, format) => {
    const [from, to] = fields(name);
    const cell = (row) => [h("span", { class: "soft" }, `${format(row[from])} → `), format(row[to])];
    return numbers(label, to, format, { style: "number wide", cell });
  };
  return [
    { label, style: "narrow", cell: (row) => h("span", { class: row[verdict] }, row[verdict]) },
    { ...lefts, cell: (row, table) => (row.if.length ? lefts.cell(row, table) : named("any record", "soft")) },
    itemLists("Then", "then", "outcome"),
    shift("Confidence", "confidence", percent),
    shift("Support", "support", smallPercent),
    itemLists("Also", "also", "", { optional: true }),
  ];
}

function showSegments() {
  const parent = section("segments", "Segments", data.served
    ? "Click a segment for its own rules, and for where it differs from the rest."
    : [command("report", "FILE.html --segment NAME"), " writes the page of one segment."]);
  const choose = (segment) => {
    ruleTable.set({ segment });
    chosen.hidden = differing.hidden = !segment;
    chosen.replaceChildren("In ", named(segment ?? ""), " ✕");
    if (segment) showDifferences(segment);
  };
  const chosen = ruleTable.controls.appendChild(h("button", { class: "chosen", hidden: true, onclick: () => choose() }));
  const name = ({ segment }) =>
    (data.served && segment ? chip(segment, "", () => choose(segment)) : named(segment || "in no segment"));
  new Table(parent, "segments", {
    noun: "segment",
    columns: [
      { label: "Segment", cell: name },
      numbers("Baskets", "baskets", whole),
      numbers("Share", "share", (share) => meter(share)),
      numbers("Mean items", "mean_items", decimal),
      numbers("Revenue", "revenue", decimal, { optional: true, style: "number wide" }),
    ],
  });
  const differing = section("differences", "Where the segment differs", "The rest of the baskets → this segment.");
  let differences;
  const showDifferences = (segment) => {
    if (differences) return differences.set({ segment });
    const columns = comparison("Differs", "differs", (measure) => [`rest_${measure}`, measure]);
    differences = new Table(differing, "differences", { route: "segments", question: { segment }, noun: "difference", columns });
  };
  differing.hidden = !data.segment;
  if (data.segment) showDifferences(data.segment);
}

function showChanges() {
  const parent = section("changes", "What changed", data.served
    ? "The earlier records of the window → the later ones. Unless you say since when, these are its two halves."
    : ["The window's first half → its second. ", data.window_records > 1
      ? [command("changes", `--since ${Math.ceil(data.window_records / 10)}`), " compares its last tenth with the rest."]
      : []].flat());
  const columns = comparison("Change", "change", (measure) => [`${measure}_before`, `${measure}_now`]);
  const table = new Table(parent, "changes", { noun: "change", columns });
  const since = h("input", { placeholder: "a date, 7d, or a count of records", size: 30, onchange: table.typing("since") });
  if (data.served) table.chosen.before(h("label", {}, "Since", since));
}
