// A table's first rows as bars, with a colour for each column.

const series = Object.entries(data.bars).map(([name, values]) => [name.replaceAll("_", " "), values]);
const places = data.labels.map((_, place) => place);
const title = series.map(([name]) => name).join(" and ");
const letters = lettersToTellApart(data.labels, 60);
document.body.className = "plot";
keepDrawn(() => draw(
  chart(section("bars", sentence(title).slice(0, -1), `${places.length} of ${data.model}`), title, 510),
  series.map(([name, values], place) => ({
    type: "bar", orientation: "h", name: plain(name), x: values, y: places,
    hoverinfo: "x+text", hovertext: data.labels.map((label) => plain(label, 200)),
    marker: { color: colour(place === series.length - 1 ? "accent" : ["soft", "good", "bad"][place % 3]) },
  })), {
    ...(series.length > 1 && LEGEND),
    xaxis: axis(""),
    yaxis: axis("", { autorange: "reversed", tickvals: places, ticktext: data.labels.map((label) => plain(label, letters.get(label))) }),
  }));
