// The page of a facts model.

const FACT_BATCH = 60; // proofs are slow to make
const LARGE_GRAPH = 20_000; // facts

heading("First-order rules, and the facts that they infer but nobody stated.", () => ({
  [data.unit]: whole(data.window_records),
  "Stated facts": data.facts == null ? null : whole(data.facts),
  Rules: whole(data.rules),
  Reviews: data.reviews ? whole(data.reviews) : null,
  "Minimum count": whole(data.min_count),
}));
const entityBox = h("input", { type: "search", placeholder: "The name of an entity", value: data.entity });
if (!data.entity) showRules();
const factTables = showFacts();
if (data.entity) showRules();
showConstraints();
keepDrawn(showCalibration);

function showRules() {
  const parent = section("rules", "Rules",
    "The weight is the chance that a rule's conclusion is true, and confidence how often it was stated.");
  const half = (label, style, part) => {
    const cell = (row) => named(part(shown(row, "rule"), shown(row, "rule").indexOf(") :- ")), style);
    return { label, cell };
  };
  const counted = (count, { sampled }) => `${sampled ? "about " : ""}${whole(count)}`;
  new Table(parent, "rules", {
    noun: "rule", sorts: "sort", question: { sort: "weight" }, batch: 240,
    columns: [
      half("If", "clause", (rule, neck) => rule.slice(neck + 5)),
      half("Then", "clause item outcome", (rule, neck) => rule.slice(0, neck + 1)),
      numbers("Count", "count", counted, { hint: "How often both sides were stated", least: 1 }),
      numbers("Documents", "documents", whole, { hint: "How many documents state both sides", optional: true }),
      numbers("Confidence", "confidence", percent, { hint: "Of the times that the left side was stated", least: 100 }),
      numbers("WordNet", "wordnet", decimal, { hint: "How alike the words of the two sides are" }),
      numbers("Weight", "weight", (share) => meter(share)),
    ],
  }).offerAll();
}

function showConstraints() {
  const parent = section("constraints", "Constraints",
    "What the facts never do, or hardly ever. A fact that would break one is less probable.");
  new Table(parent, "constraints", {
    route: "rules", fixed: { constraints: true }, noun: "constraint",
    columns: [
      texts("Constraint", "constraint", "clause"),
      { label: "Kind", style: "wide", cell: (row) => named(row.kind + (row.declared ? ", declared" : ""), "soft") },
      numbers("Cases", "cases", whole, { hint: "How many entities or pairs could have broken it" }),
      numbers("Exceptions", "exceptions", whole, { hint: "How many did" }),
    ],
  });
}

function showEntity(name) {
  entityBox.value = name;
  for (const table of factTables) table.set({ entity: name.trim() });
}

function showFacts() {
  const chooser = section("entity", "An entity", "Type a name and press Enter, or click one below, to see only its facts.");
  chooser.append(h("div", { class: "controls" }, h("label", { class: "search" }, "Entity", entityBox)));
  entityBox.addEventListener("change", () => showEntity(entityBox.value));
  entityBox.addEventListener("input", () => entityBox.value || showEntity(""));
  // To judge every fact of a large graph would keep the server busy for each visitor, after each fit.
  const waits = data.served && data.unit !== "Documents" && data.facts > LARGE_GRAPH;
  const everything = h("input", { type: "checkbox", onchange: () => showEntity(entityBox.value) });
  if (waits) chooser.lastChild.append(h("label", {}, everything, "Without one, list the whole graph (slow)"));
  const lacks = ({ entity }) => waits && !entity && !everything.checked && "choose an entity above, to see its facts";
  const cell = (row) => {
    const key = JSON.stringify([row.document, row.subject, row.predicate, row.object]);
    return [...atom(row), row.because.length > 0 && h("details", { "data-key": key }, h("summary", {}, "Why"), proof(row.because))];
  };
  const settings = (least, ...more) => ({
    noun: "fact", sorts: null, searches: false, batch: FACT_BATCH, fixed: { explain: true }, lacks,
    remedy: [command("report", "FILE.html --entity NAME"), " writes the facts of one entity."],
    columns: [
      { label: "Fact", cell },
      texts("Document", "document", "soft", { style: "broad", optional: true }),
      numbers("Probability", "probability", (share, row) => meter(share, chance(row)), { style: "number wide", least }),
      ...more,
    ],
  });
  const inferred = section("inferred", "Inferred facts", "Facts that nobody stated, the most probable first.");
  const stated = section("stated", "Stated facts",
    "The most doubtful come first. Each fact is judged by all the others, with the reasons for and against it.");
  const conditional = numbers("Conditional", "conditional_probability", percent,
    { hint: "For ranking: the probability if the graph is known to lack an answer", optional: true });
  return [
    new Table(inferred, "inferred", { route: "query", ...settings(100, conditional) }),
    new Table(stated, "stated", { route: "check", ...settings() }),
  ];
}

function chance({ probability, exact = true }) {
  return `${exact ? "" : "about "}${percent(probability)}`;
}

function atom(fact) {
  const end = (field) => {
    const name = shown(fact, field);
    const onclick = () => {
      showEntity(fact[field]);
      entityBox.focus();
    };
    return name ? chip(name, "", onclick) : named("?", "item");
  };
  return [end("subject"), named(shown(fact, "predicate"), "item outcome"), end("object")];
}

function proof(reasons) {
  const remark = (text) => h("span", { class: "soft" }, ` ${text}`);
  const premise = (fact) => {
    const doubt = fact.stated && fact.probability === 1 ? "" : `, ${chance(fact)}`;
    const origin = fact.stated ? "stated" : "inferred";
    return h("li", {}, atom(fact), remark(origin + doubt), fact.because && proof(fact.because));
  };
  const force = (reason) => {
    const { weight, weight_in_context: here, weaker_rules: weaker, against, declared, exceptions, cases } = reason;
    if ("verdict" in reason) return `${reason.verdict}`;
    if (against) return `speaks against it: ${against}, ${declared ? "declared" : `${whole(exceptions)} of ${whole(cases)} break it`}`;
    const others = weaker ? `, and ${plural(weaker, "weaker rule")} on these facts` : "";
    return `weight ${percent(weight)}${here == null ? "" : `, ${percent(here)} here`}${others}`;
  };
  return h("ul", { class: "proof" }, reasons.map((reason) =>
    h("li", {},
      named(shown(reason, "rule"), "clause"),
      remark(force(reason)),
      h("ul", { class: "proof" },
        reason.facts.map(premise), reason.missing && h("li", {}, atom(reason.missing), remark("missing"))))));
}

function showCalibration() {
  const { calibration } = data;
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
