document.body.className = "plot";
const charts = ruleCharts();
keepDrawn(() => charts.show(rowsOf(data.rules)));
