// Rules as a graph: items point to the dot of a rule, and the dot points to the rule's outcome.

const LABEL_LETTERS = 22, LABEL_HEIGHT = 20;

// Each rule has `left` and `right` (names), a `size` from 0 to 1, a `shade` and a `hover` text.
function drawGraph(element, rules, colours) {
  const width = element.clientWidth, height = element.clientHeight;
  const names = [...new Set(rules.flatMap(({ left, right }) => [...left, ...right]))];
  const letters = lettersToTellApart(names, LABEL_LETTERS);
  const ruler = h("canvas").getContext("2d");
  ruler.font = `11px ${getComputedStyle(document.body).fontFamily}`;
  const labels = new Map(names.map((name) =>
    [name, { name, width: ruler.measureText(shortened(name, letters.get(name))).width + 10, height: LABEL_HEIGHT }]));
  const dots = rules.map((rule) => ({ rule, width: 9 + 9 * rule.size, height: 9 + 9 * rule.size }));
  const edges = dots.flatMap((dot) => [
    ...dot.rule.left.map((name) => [labels.get(name), dot]),
    ...dot.rule.right.map((name) => [dot, labels.get(name)]),
  ]);
  arrange([...labels.values(), ...dots], edges, width, height);

  const lines = (chosen, marker) => {
    const points = chosen.flatMap(([from, to]) => [border(from, to), border(to, from), {}]);
    return {
      x: points.map(({ x }) => x ?? null), y: points.map(({ y }) => y ?? null), hoverinfo: "skip", opacity: 0.6,
      mode: marker ? "lines+markers" : "lines", line: { color: colour("soft"), width: 1 },
      marker: { ...marker, size: points.map((_, place) => (place % 3 === 1 ? 9 : 0)) },
    };
  };
  const outcomes = new Set(rules.flatMap(({ right }) => right));
  const hidden = (size) => ({ visible: false, range: [0, size], fixedrange: true });
  return draw(element, [
    lines(edges.filter(([from]) => from.name !== undefined)),
    lines(edges.filter(([from]) => from.rule), { symbol: "arrow", angleref: "previous", color: colour("soft") }),
    {
      x: dots.map(({ x }) => x), y: dots.map(({ y }) => y), mode: "markers",
      hoverinfo: "text", hovertext: rules.map(({ hover }) => hover),
      marker: { ...colours, size: dots.map((dot) => dot.width), color: rules.map(({ shade }) => shade), opacity: 1 },
    },
  ], {
    xaxis: hidden(width), yaxis: hidden(height), margin: { l: 0, r: 0, t: 0, b: 0 },
    annotations: [...labels.values()].map(({ name, x, y }) => ({
      x, y, name, text: plain(name, letters.get(name)), hovertext: plain(name, 200),
      showarrow: false, captureevents: true,
      font: { size: 11, color: colour("ink") }, bgcolor: colour(outcomes.has(name) ? "tint" : "chip"), borderpad: 2,
    })),
  });
}

// Where the line from one node to another leaves the first one's box.
function border(node, other) {
  const dx = other.x - node.x, dy = other.y - node.y;
  const share = Math.min(1, node.width / 2 / Math.abs(dx), node.height / 2 / Math.abs(dy));
  return { x: node.x + share * dx, y: node.y + share * dy };
}

// Fruchterman and Reingold's forces from a fixed start, with boxes pushed apart so that labels stay readable.
function arrange(nodes, edges, width, height, steps = 400) {
  const ideal = 0.5 * Math.sqrt((width * height) / nodes.length);
  const within = (value, size, room) => Math.max(size / 2 + 2, Math.min(room - size / 2 - 2, value));
  nodes.forEach((node, place) => {
    const radius = 0.4 * Math.sqrt((place + 0.5) / nodes.length), angle = 2.4 * place;
    Object.assign(node, { x: width * (0.5 + radius * Math.cos(angle)), y: height * (0.5 + radius * Math.sin(angle)) });
  });
  const pairs = nodes.flatMap((a, place) => nodes.slice(0, place).map((b) => [a, b]));
  const push = (a, b, force) => {
    const dx = a.x - b.x, dy = a.y - b.y, distance = Math.hypot(dx, dy) + 0.01, share = force(distance) / distance;
    a.dx += dx * share, a.dy += dy * share, b.dx -= dx * share, b.dy -= dy * share;
  };
  for (let step = 0; step < steps; step++) {
    const reach = 60 * (1 - step / steps) ** 3;
    for (const node of nodes) {
      node.dx = (0.5 - node.x / width) * 1.3 * height;
      node.dy = (0.5 - node.y / height) * 1.3 * width;
    }
    for (const [a, b] of pairs) push(a, b, (distance) => ideal ** 2 / distance);
    for (const [a, b] of edges) push(a, b, (distance) => -(distance ** 2) / ideal);
    for (const node of nodes) {
      const share = Math.min(0.2, reach / (Math.hypot(node.dx, node.dy) + 0.01));
      node.x += node.dx * share, node.y += node.dy * share;
    }
    if (step > steps / 2) pairs.forEach(separate);
    for (const node of nodes) {
      node.x = within(node.x, node.width, width), node.y = within(node.y, node.height, height);
    }
  }
}

function separate([a, b]) {
  const x = (a.width + b.width) / 2 + 12 - Math.abs(a.x - b.x);
  const y = (a.height + b.height) / 2 + 10 - Math.abs(a.y - b.y);
  if (x <= 0 || y <= 0) return;
  const along = x < y ? "x" : "y", shift = (Math.min(x, y) / 2) * (a[along] < b[along] ? -1 : 1);
  a[along] += shift, b[along] -= shift;
}
