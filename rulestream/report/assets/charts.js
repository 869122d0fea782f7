// Plotly, in the page's colours. Plotly reads markup in its labels, so every name goes through `plain`.

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const dotted = () => ({ dash: "dot", width: 1.5, color: colour("soft") });
const SCALE = [[0, "#e8c547"], [0.35, "#4fb286"], [0.7, "#2a7fb8"], [1, "#6a3fb5"]];
const LEGEND = { showlegend: true, legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" } };

// The middle goes, since the names of a range of products often differ only at the end.
function shortened(name, most) {
  const letters = [...visible(name)], half = Math.floor(most / 2);
  if (letters.length > most) letters.splice(half, letters.length - most + 1, "…");
  return letters.join("");
}

// For each name, the most letters to show: more than usual where two would otherwise read the same.
function lettersToTellApart(names, usual) {
  const isAmbiguous = (name, most) =>
    names.some((other) => visible(other) !== visible(name) && shortened(other, most) === shortened(name, most));
  return new Map(names.map((name) => {
    let most = usual;
    while (isAmbiguous(name, most)) most += 4;
    return [name, most];
  }));
}

function plain(name, most = 60) {
  return shortened(name, most).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

function axis(title, more = {}) {
  const line = colour("line");
  return { title: { text: title, standoff: 8 }, gridcolor: line, zeroline: false, automargin: true, ...more };
}

function shareAxis(title) {
  return axis(title, { range: [-0.02, 1.03], tickformat: ".3~p" });
}

function colourBar(title, more = {}) {
  return { title: { text: title }, thickness: 10, len: 0.8, outlinewidth: 0, xpad: 4, ...more };
}

function chart(parent, description, height = 400) {
  const attributes = { class: "chart", role: "img", "aria-label": description, style: `height: ${height}px` };
  return parent.appendChild(h("div", attributes));
}

// Drawing again keeps a chart's listeners, so the old ones go first.
function listen(element, event, listener) {
  element.removeAllListeners(event);
  element.on(event, listener);
}

// Shows the label of a row's dot, while the pointer is on that row of a table.
function pointAt(element, rows, row) {
  const pointNumber = rows.indexOf(row);
  if (pointNumber >= 0) Plotly.Fx.hover(element, [{ curveNumber: 0, pointNumber }]);
  else if (element.data) Plotly.Fx.unhover(element);
}

function draw(element, traces, layout) {
  const font = { family: getComputedStyle(document.body).fontFamily, size: 12, color: colour("soft") };
  const hoverlabel = { bgcolor: colour("card"), bordercolor: colour("soft"), align: "left" };
  return Plotly.react(element, traces, {
    font,
    hoverlabel: { ...hoverlabel, font: { ...font, color: colour("ink") } },
    paper_bgcolor: colour("card"),
    plot_bgcolor: colour("card"),
    margin: { l: 8, r: 8, t: 24, b: 8 },
    hovermode: "closest",
    showlegend: false,
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom", // a finger scrolls the page
    ...layout,
  }, { responsive: true, displaylogo: false, typesetMath: false, modeBarButtons: [["toImage", "resetScale2d"]] });
}
