// The page of a transactions model. The charts show the rules that the table lists.

const { changes } = data;

heading("Association rules: records with the items on the left tend to have the item on the right.", {
  Records: whole(data.window_records),
  "Frequent items": whole(data.items),
  [rules.bundle ? "Bundles" : "Rules"]: whole(rules.rows),
  Changes: changes.problem ? null : whole(changes.total),
  "Minimum count": whole(data.min_count),
});
showRules();
showChanges();

function showRules() {
  const parent = section("rules", "Rules", [
    "Confidence is how often the rule holds, and lift how many times more often than chance. ",
    rules.bundle ? "A row stands for a bundle of items that go together, and opens to show its other rules. " : "",
    visible(rules.notes.join(" ")),
  ]);
  const size = rules.count.length;
  if (!size) return parent.append(empty("There are no rules to show."));
  const folding = rules.bundle && foldedRows(() => table.filter(table.first));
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
      ...(folding ? [folding.column] : []),
    ],
    ...folding?.hooks,
    onChange: (rows) => drawRules(rows),
  });
  const chosen = table.controls.appendChild(h("button", { class: "chosen", hidden: true, onclick: () => choose() }));
  const choose = (label, test) => {
    chosen.hidden = !label;
    chosen.replaceChildren("Only ", named(label ?? ""), " ✕");
    table.require("chosen", test);
  };
  const drawRules = ruleCharts({
    hint: "Click an item or a dot to find it in the table.",
    onItem: (name) => choose(name, (row) => leftOf(row).includes(name) || rightOf(row).includes(name)),
    onRule: (rule) => choose(`${leftOf(rule).join(", ")} → ${rightOf(rule).join(", ")}`, (row) => row === rule),
  });
  sayLeftOut(parent, size, rules.total, "rule", "best", command("rules", "--limit 0"));
}

// As in the command, the filters come first, and a bundle's row is the strongest of its rules that passes them.
function foldedRows(refresh) {
  const opened = new Set(), similar = new Int32Array(rules.count.length), isFolded = new Uint8Array(similar.length);
  const arrange = (rows) => {
    const bundles = Map.groupBy(rows, (row) => rules.bundle[row]);
    for (const members of bundles.values()) {
      const lead = members.reduce((a, b) => (rules.strength[a] < rules.strength[b] ? a : b));
      for (const row of members) isFolded[row] = row !== lead;
      similar[lead] = members.length - 1;
    }
    const under = (bundle) => (opened.has(bundle) ? bundles.get(bundle).filter((row) => isFolded[row]) : []);
    return Uint32Array.from([...rows].flatMap((row) => (isFolded[row] ? [] : [row, ...under(rules.bundle[row])])));
  };
  const button = (row) => {
    const bundle = rules.bundle[row], isOpen = opened.has(bundle), id = `open-${bundle}`;
    const onclick = () => {
      if (!opened.delete(bundle)) opened.add(bundle);
      refresh();
      document.getElementById(id)?.focus();
    };
    return h("button", { id, onclick, "aria-expanded": `${isOpen}` }, isOpen ? "▾ " : "▸ ", whole(similar[row]));
  };
  const cell = (row) => (!isFolded[row] && similar[row] ? button(row) : "");
  return {
    column: { label: "Similar", values: similar, cell, hint: "The other rules of the bundle" },
    hooks: { arrange, rowStyle: (row) => (isFolded[row] ? "folded" : null) },
  };
}

function showChanges() {
  const other = command("changes", `--since ${Math.ceil(data.window_records / 10)}`);
  const parent = section("changes", "What changed", changes.problem ? [] : [
    "The window's first half against its second. ", visible(changes.notes.join(" ")), " ",
    other, " compares its last tenth with the rest.",
  ]);
  if (changes.problem) return parent.append(empty(sentence(changes.problem)));
  if (!changes.total) return parent.append(empty("Nothing differs by more than chance."));
  const shift = (label, name, format) => {
    const before = changes[`${name}_before`], now = changes[`${name}_now`];
    return {
      label, style: "number wide", values: now.map((value, row) => value - before[row]), hint: "Sorts by the change",
      cell: (row) => [h("span", { class: "soft" }, `${format(before[row])} → `), format(now[row])],
    };
  };
  const kind = (row) => changes.change[row], lefts = itemLists("If", (row) => changes.if[row]);
  const anyRecord = () => h("span", { class: "soft" }, "any record");
  new Table(parent, {
    size: changes.change.length,
    noun: "change",
    columns: [
      { label: "Change", style: "narrow", text: kind, cell: (row) => h("span", { class: kind(row) }, kind(row)) },
      { ...lefts, cell: (row) => (changes.if[row].length ? lefts.cell(row) : anyRecord()) },
      itemLists("Then", (row) => changes.then[row], "outcome"),
      shift("Confidence", "confidence", percent),
      shift("Support", "support", smallPercent),
      ...(changes.also ? [itemLists("Also", (row) => changes.also[row])] : []),
    ],
  });
  sayLeftOut(parent, changes.change.length, changes.total, "change", "surest", command("changes", "--limit 0"));
}
