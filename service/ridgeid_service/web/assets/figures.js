// Figures 1 and 2 of Fornasier, Klock, Mondelli and Rauchensteiner, from the sweeps of `ridgeid figures`.

import { LOG_AXIS, chart } from "./charts.js";
import { card, h } from "./dom.js";
import { boundsCard, heatMap, heatRemark, mean, methodName, runsTable, sorted } from "./sweep.js";

const ERRORS = { uniform_error: "uniform error", weight_error: "weight error", shift_error: "shift error" };

export function figuresReport({ result }) {
  const { sgd, rates, paper, auto } = Object.fromEntries(
    Object.entries(result).map(([name, { runs }]) => [name, runs]),
  );
  const compared = [...sgd, ...paper, ...auto];
  const map = (runs, metric) =>
    card(`${methodName(runs[0].method)}: ${ERRORS[metric]}`, heatRemark(runs), heatMap(runs, metric, compared));
  const errorMaps = (runs) =>
    h(
      "div.cards",
      Object.keys(ERRORS).map((metric) => map(runs, metric)),
    );
  return [
    h("h2", "Figure 1: SGD against the pipeline"),
    h("div.cards", map(sgd, "uniform_error"), ratesCard(rates)),
    errorMaps(paper),
    errorMaps(auto),
    h("h2", "Figure 2: what the descent on the shifts gains"),
    boundsCard("Bounds and measured errors", paper),
    runsTable([...compared, ...rates]),
  ];
}

function ratesCard(runs) {
  const orders = sorted(runs, "order");
  const lines = sorted(runs, "learning_rate").map((rate) => ({
    name: `rate ${rate}`,
    x: orders,
    y: orders.map((order) =>
      mean(
        runs.filter((run) => run.order === order && run.learning_rate === rate),
        "uniform_error",
      ),
    ),
    mode: "lines+markers",
  }));
  const figure = chart("Uniform error against the order, for each learning rate", lines, {
    xaxis: { title: "order", tickvals: orders },
    yaxis: { title: "uniform error", ...LOG_AXIS },
  });
  return card("SGD for longer, at several learning rates", `${runs[0].inputs} inputs; ${heatRemark(runs)}`, figure);
}
