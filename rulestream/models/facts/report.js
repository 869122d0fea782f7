// The page of a facts model.

const { rules, constraints, inferred, calibration } = data;
const atom = ({ subject, predicate, object }) => [
  named(subject, "item"), named(predicate, "item outcome"), named(object, "item"),
];

heading("First-order rules, and the facts that they infer but nobody stated.", {
  [data.unit]: whole(data.window_records),
  "Stated facts": data.facts == null ? null : whole(data.facts),
  Rules: whole(rules.total),
  Reviews: data.reviews ? whole(data.reviews) : null,
  "Minimum count": whole(data.min_count),
});
showRules();
showConstraints();
showInferred();
showCalibration();

function showRules() {
  const parent = section("rules", "Rules",
    "The weight is the chance that a rule's conclusion is true, and confidence how often it was stated.");
  if (!rules.total) return parent.append(empty(`There are no rules: none has a count of ${whole(data.min_count)}.`));
  const half = (label, style, part) => {
    const text = (row) => part(rules.rule[row], rules.rule[row].indexOf(") :- "));
    return { label, text, cell: (row) => named(text(row), style) };
  };
  new Table(parent, {
    size: rules.rule.length,
    noun: "rule",
    sortedBy: "Weight",
    columns: [
      half("If", "clause", (rule, neck) => rule.slice(neck + 5)),
      half("Then", "clause item outcome", (rule, neck) => rule.slice(0, neck + 1)),
      numbers("Count", rules.count, whole, { hint: "How often both sides were stated", least: 1 }),
      numbers("Confidence", rules.confidence, percent, { hint: "Of the times that the left side was stated" }),
      numbers("WordNet", rules.wordnet, decimal, { hint: "How alike the words of the two sides are" }),
      numbers("Weight", rules.weight, meter, { least: 100 }),
    ],
  });
  sayLeftOut(parent, rules.rule.length, rules.total, "rule", "strongest", command("rules", "--all --limit 0"));
}

function showConstraints() {
  if (!constraints.total) return;
  const parent = section("constraints", "Constraints",
    "What the facts never do, or hardly ever. A fact that would break one is less probable.");
  const text = (row) => constraints.constraint[row];
  const kind = (row) => constraints.kind[row] + (constraints.declared[row] ? ", declared" : "");
  new Table(parent, {
    size: constraints.constraint.length,
    noun: "constraint",
    sortedBy: "Cases",
    columns: [
      { label: "Constraint", text, cell: (row) => named(text(row), "clause") },
      { label: "Kind", text: kind, cell: (row) => named(kind(row), "soft") },
      numbers("Cases", constraints.cases, whole, { hint: "How many entities or pairs could have broken it" }),
      numbers("Exceptions", constraints.exceptions, whole, { hint: "How many did" }),
    ],
  });
  sayLeftOut(parent, constraints.constraint.length, constraints.total, "constraint", "first",
    command("rules", "--constraints --limit 0"));
}

function showInferred() {
  const parent = section("inferred", "Inferred facts", [
    "The most probable facts that were not stated. Click one for its proof. ",
    command("query", "--explain"), " finds the others.",
  ]);
  if (inferred.problem) return parent.append(empty(sentence(visible(inferred.problem))));
  const { facts } = inferred;
  if (!facts.length) return parent.append(empty("No inferred fact reaches a probability of 10%."));
  const words = (row) => [facts[row].subject, facts[row].predicate, facts[row].object].join(" ");
  const cell = (row) => h("details", {}, h("summary", {}, atom(facts[row])), proof(facts[row].because));
  const source = (row) => facts[row].document;
  new Table(parent, {
    size: facts.length,
    noun: "fact",
    sortedBy: "Probability",
    columns: [
      { label: "Fact", text: words, cell },
      source(0) && { label: "Document", style: "broad", text: source, cell: (row) => named(source(row), "soft") },
      numbers("Probability", facts.map(({ probability }) => probability), meter, { least: 100 }),
    ].filter(Boolean),
  });
}

function proof(reasons) {
  const remark = (text) => h("span", { class: "soft" }, ` ${text}`);
  const premise = (fact) => {
    const doubt = fact.stated && fact.probability === 1 ? "" : `, ${percent(fact.probability)}`;
    const origin = fact.stated ? "stated" : "inferred";
    return h("li", {}, atom(fact), remark(origin + doubt), fact.because && proof(fact.because));
  };
  const force = ({ weight, weaker_rules: weaker, against }) => against
    ? `speaks against it (${against})`
    : `weight ${percent(weight)}${weaker ? `, and ${plural(weaker, "weaker rule")} on these facts` : ""}`;
  return h("ul", { class: "proof" }, reasons.map((reason) =>
    h("li", {},
      named(reason.rule, "clause"),
      remark(force(reason)),
      h("ul", { class: "proof" }, reason.facts.map(premise)))));
}

function showCalibration() {
  const parent = section("calibration", "Calibration", calibration.length
    ? "How often inferred facts were true, on evidence that the weights were not fitted to. " +
      (data.unit === "Documents" ? "" : "These are conditional probabilities, for facts that were hidden. ") +
      "On the diagonal, a probability means what it says. Larger dots hold more facts."
    : "");
  if (!calibration.length) {
    const remedy = data.unit === "Documents" ? [command("learn", "FILE --reviewed"), " adds checked documents."] : [];
    return parent.append(empty("There is no evidence to check the probabilities against. ", ...remedy));
  }
  const column = (name) => calibration.map((bin) => bin[name]), most = Math.max(...column("count"));
  draw(chart(parent, "The share that was true against the probability", 380), [
    { x: [0, 1], y: [0, 1], mode: "lines", hoverinfo: "skip", line: dotted() },
    {
      x: column("probability"), y: column("observed"), mode: "lines+markers", line: { color: colour("accent") },
      marker: { size: column("count").map((count) => 7 + 17 * Math.sqrt(count / most)), opacity: 1 },
      cliponaxis: false, hoverinfo: "text",
      hovertext: calibration.map(({ probability, observed, count }) =>
        `${plural(count, "fact")} at about ${percent(probability)}<br>${percent(observed)} were true`),
    },
  ], { xaxis: shareAxis("Probability"), yaxis: shareAxis("Share that was true") });
}
