// Plotly, in the page's colours. It reads tags in labels, so only numbers and ridgeid's own words go into a chart.

import { h } from "./dom.js";

export const BLUE = "#5470e8",
  ORANGE = "#e8873a",
  GREEN = "#27a376",
  RED = "#dd4b55",
  GREY = "#8b93a7";
export const SERIES = [BLUE, ORANGE, GREEN, RED, "#a367dc", GREY];
export const LOG_AXIS = { type: "log", tickformat: "~e", minorloglabels: "complete", nticks: 6 };

const CONFIG = {
  displaylogo: false,
  modeBarButtons: [["toImage", "resetScale2d"]],
  toImageButtonOptions: { format: "svg", filename: "ridgeid" },
};

// A saved report has the library inline. The service's page fetches it for its first chart.
const library = async () => globalThis.Plotly ?? (await import("./plotly.js"), globalThis.Plotly);

function themed({ xaxis, yaxis, ...layout }) {
  const style = getComputedStyle(document.body),
    line = style.getPropertyValue("--line");
  const axis = ({ title, ...more } = {}) => ({
    gridcolor: line,
    linecolor: line,
    zeroline: false,
    automargin: true,
    title: { text: title, standoff: 8 },
    ...more,
  });
  return {
    font: { family: style.fontFamily, size: 12, color: style.getPropertyValue("--faint") },
    paper_bgcolor: style.getPropertyValue("--card"),
    plot_bgcolor: style.getPropertyValue("--card"),
    margin: { l: 10, r: 10, t: 10, b: 10 },
    colorway: SERIES,
    legend: { orientation: "h", y: 1, yanchor: "bottom" },
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom", // a finger must still scroll the page
    xaxis: axis(xaxis),
    yaxis: axis(yaxis),
    ...layout,
  };
}

/** A chart, drawn once it has a size and again when that changes. `redraw(traces)` gives it new data. */
export function chart(description, traces, layout) {
  const element = h("div.chart", { role: "img", "aria-label": description });
  element.redraw = async (newTraces = traces) => {
    traces = newTraces;
    const Plotly = await library(),
      size = { width: element.clientWidth, height: element.clientHeight };
    if (size.width) await Plotly.react(element, traces, { ...themed(layout), ...size }, CONFIG);
    else Plotly.purge(element);
  };
  new ResizeObserver(() => element.redraw()).observe(element);
  return element;
}

/** From (seconds, queries, neurons) triples. */
export const discoveryTraces = (points) => [
  {
    x: points.map(([seconds]) => seconds),
    y: points.map(([, , neurons]) => neurons),
    customdata: points.map(([, queries]) => queries),
    mode: "lines",
    line: { shape: "hv", width: 2.5 },
    fill: "tozeroy",
    fillcolor: `${BLUE}22`,
    hovertemplate: "%{y:,} neurons after %{x:.2f} s and %{customdata:,} queries<extra></extra>",
  },
];

export const discoveryChart = (points) =>
  chart("Neurons found against time", discoveryTraces(points), {
    xaxis: { title: "seconds" },
    yaxis: { title: "neurons", rangemode: "nonnegative" },
  });

/** The first layer. Exact zeros are left blank. */
export function weightsChart({ weights }) {
  const trace = {
    type: "heatmap",
    z: weights.map((row) => row.map((weight) => weight || null)),
    x0: 1,
    y0: 1,
    zmid: 0,
    colorscale: [
      [0, ORANGE],
      [0.5, "#dfe2ea"],
      [1, BLUE],
    ],
    colorbar: { thickness: 10, outlinewidth: 0 },
    hoverongaps: false,
    hovertemplate: "neuron %{y}, input %{x}: %{z}<extra></extra>",
  };
  const axis = (title, length) => ({ title, showgrid: false, dtick: length <= 12 ? 1 : undefined });
  return chart("The weights of the first layer", [trace], {
    xaxis: axis("input", weights[0].length),
    yaxis: { ...axis("neuron", weights.length), autorange: "reversed" },
  });
}

export const weightsRemark = ({ weights, neurons, inputs }) =>
  weights.length < neurons || weights[0].length < inputs
    ? `The first ${weights.length} neurons and ${weights[0].length} inputs.`
    : "One row for each neuron.";
