document.body.className = "plot";
ruleCharts()(rules.count.map((_, row) => row));
