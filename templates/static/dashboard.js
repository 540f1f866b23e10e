// Draws the charts that the server described. Each also stands on the page as a table.
(() => {
  // plotly.js knows neither var() nor light-dark(), so the browser is asked what a token comes to.
  function colourOf(token) {
    const probe = document.body.appendChild(document.createElement("i"));
    probe.style.color = token;
    const { color } = getComputedStyle(probe);
    probe.remove();
    return color;
  }

  async function draw(chart) {
    const colours = {};
    const resolved = (_, value) => (/^var\(--[a-z-]+\)$/.test(typeof value === "string" ? value : "") ? (colours[value] ??= colourOf(value)) : value);
    const { data, layout } = JSON.parse(chart.nextElementSibling.textContent, resolved);
    layout.font.family = layout.hoverlabel.font.family = getComputedStyle(chart).fontFamily;
    if (chart.clientWidth < 420) {
      layout.font.size = 10;
      layout.xaxis.ticktext = layout.xaxis.ticktext.map((text) => text.replace(/ (\S+)$/, "<br>$1"));
    }
    await Plotly.newPlot(chart, data, layout, { displayModeBar: false, responsive: true });
    chart.on("plotly_click", ({ points }) => location.assign(points[0].customdata));
    chart.on("plotly_hover", () => chart.classList.add("pointing"));
    chart.on("plotly_unhover", () => chart.classList.remove("pointing"));
  }

  const charts = () => (window.Plotly ? document.querySelectorAll(".chart") : []);
  const drawAll = () => charts().forEach(draw);

  document.getElementById("plotly").addEventListener("load", drawAll);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
  document.addEventListener("htmx:beforeSwap", ({ detail }) => detail.shouldSwap && charts().forEach((chart) => Plotly.purge(chart)));
  document.addEventListener("htmx:afterSettle", drawAll);
  drawAll();
})();
