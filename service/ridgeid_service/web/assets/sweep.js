// The report of a sweep: a heat map for each method, activation and noise level.

import { LOG_AXIS, RED, BLUE, GREEN, chart } from "./charts.js";
import {
  card,
  count,
  counted,
  distinct,
  duration,
  fill,
  foldedTable,
  h,
  small,
  sum,
  tabs,
  tiles,
  verdict,
} from "./dom.js";

const METHOD_NAMES = { auto: "ridgeid", paper: "The paper's pipeline", sgd: "SGD student" };
const MOST_LABELLED_COLUMNS = 9;
const LEAST_ERROR = 1e-16;
const ERROR_COLOURS = [
  [0, "#1f3a93"],
  [0.35, "#4f8fd0"],
  [0.6, "#bfe0d5"],
  [0.8, "#f7c873"],
  [1, "#d6453d"],
];
const COST_COLOURS = [
  [0, "#eef1fb"],
  [1, "#3346b8"],
];
const SHARE_COLOURS = [
  [0, "#d6453d"],
  [0.5, "#f7c873"],
  [1, "#1d8f65"],
];

const error = (label) => ({
  label,
  colours: ERROR_COLOURS,
  range: [-11, -0.5],
  words: (value) => value.toExponential(0),
});
const METRICS = {
  uniform_error: error("Uniform error"),
  weight_error: error("Weight error"),
  shift_error: error("Shift error"),
  verified: {
    label: "Verified",
    colours: SHARE_COLOURS,
    range: [0, 1],
    words: (share) => `${Math.round(share * 100)}%`,
  },
  queries: { label: "Queries", colours: COST_COLOURS, words: Intl.NumberFormat("en", { notation: "compact" }).format },
  seconds: { label: "Time", colours: COST_COLOURS, words: duration },
};

export const methodName = (method) => METHOD_NAMES[method] ?? `ridgeid, ${method}`;
export const sorted = (runs, field) => distinct(runs.map((run) => run[field])).sort((one, other) => one - other);
const groups = (runs, key) => distinct(runs.map(key)).map((name) => [name, runs.filter((run) => key(run) === name)]);

/** Over the runs that have the figure, or null. */
export function mean(runs, figure) {
  const values = runs.map((run) => run[figure]).filter((value) => value != null);
  return values.length ? sum(values) / values.length : null;
}

export function sweepReport({ result }) {
  const { runs } = result,
    verified = runs.filter((run) => run.verified).length,
    maps = h("div.cards");
  const settings = groups(runs, (run) =>
    [
      methodName(run.method),
      run.learning_rate && `rate ${run.learning_rate}`,
      run.activation,
      run.noise && `noise ${run.noise}`,
    ]
      .filter(Boolean)
      .join(" · "),
  );
  const show = (metric) =>
    fill(
      maps,
      settings.map(([name, some]) => card(name, heatRemark(some), heatMap(some, metric, runs))),
    );
  show("uniform_error");
  const analysed = settings.filter(([, some]) => some.some((run) => run.shift_bound != null));
  return [
    verdict(
      verified === runs.length ? "good" : "plain",
      result.message,
      "Each cell is the mean over its repetitions, on random teachers with 0.4 × inputs^order neurons, rounded up.",
    ),
    tiles(
      ["Runs", count(runs.length), `${count(runs.length - verified)} not verified`],
      ["Widest teacher", count(Math.max(...runs.map((run) => run.neurons))), "neurons"],
      ["Queries", count(result.queries), "in all"],
      ["Time", duration(result.seconds), `${duration(sum(runs.map((run) => run.seconds)))} in the runs`],
    ),
    tabs(
      "Figure to show",
      Object.entries(METRICS).map(([metric, { label }]) => [metric, label]),
      show,
    ),
    maps,
    analysed.length > 0 &&
      h(
        "div.cards",
        analysed.map(([name, some]) => boundsCard(`Bounds on the shifts · ${name}`, some)),
      ),
    runsTable(runs),
  ];
}

export const heatRemark = (runs) =>
  `${count(runs.filter((run) => run.verified).length)} of ${counted(runs.length, "run")} verified, ${duration(mean(runs, "seconds"))} a run`;

/** Inputs across and orders up. Colours with no fixed range span `allRuns`, so that maps can be compared. */
export function heatMap(runs, metric, allRuns) {
  const { label, colours, range, words } = METRICS[metric],
    inputs = sorted(runs, "inputs"),
    orders = sorted(runs, "order");
  const level = (value) => (metric === "verified" || value == null ? value : Math.log10(Math.max(value, LEAST_ERROR)));
  const levels = allRuns.map((run) => level(run[metric])).filter((value) => value != null);
  const [zmin, zmax] = range ?? [Math.min(...levels), Math.max(...levels)];
  const cells = (read) =>
    orders.map((order) =>
      inputs.map((size) => {
        const cell = runs.filter((run) => run.order === order && run.inputs === size);
        return read(mean(cell, metric), cell);
      }),
    );
  const text = (value) => (value == null ? "–" : words(value));
  const trace = {
    type: "heatmap",
    x: inputs.map(String),
    y: orders.map(String),
    z: cells(level),
    text: cells(text),
    texttemplate: inputs.length <= MOST_LABELLED_COLUMNS ? "%{text}" : "",
    hovertext: cells(
      (value, cell) =>
        `${cell[0].inputs} inputs, ${counted(cell[0].neurons, "neuron")}<br>${label}: ${text(value)}<br>${heatRemark(cell)}`,
    ),
    hoverinfo: "text",
    colorscale: colours,
    showscale: inputs.length > MOST_LABELLED_COLUMNS,
    colorbar: { thickness: 10, outlinewidth: 0, tickprefix: metric === "verified" ? "" : "1e", dtick: 1 },
    zmin,
    zmax,
    xgap: 2,
    ygap: 2,
  };
  const axis = (title) => ({ title, type: "category", showgrid: false, showline: false });
  return chart(`${label} by inputs and order. The table of runs has the figures.`, [trace], {
    xaxis: axis("inputs"),
    yaxis: axis("order"),
  });
}

/** The paper's Figure 2, at the most inputs. Shift errors are shown as the norms that the bounds bound. */
export function boundsCard(title, runs) {
  const inputs = sorted(runs, "inputs").at(-1),
    orders = sorted(runs, "order");
  const columns = orders.map((order) => runs.filter((run) => run.inputs === inputs && run.order === order));
  const line = (name, figure, color, dash, scale = () => 1) => ({
    name,
    x: columns.map(([run]) => run.neurons),
    y: columns.map((column) => mean(column, figure) * scale(column[0].neurons) || null),
    mode: "lines+markers",
    line: { color, dash },
    hovertemplate: "%{x} neurons: %{y:.1e}",
  });
  const figure = chart(
    "Bounds on the shifts' error, and the errors measured, against the width",
    [
      line("bound at the start (eq. 21)", "shift_bound", RED, "solid"),
      line("Δ<sub>W,1</sub> (eq. 12)", "descent_bound", RED, "dash"),
      line("‖Σ (w − ŵ)‖", "summed_residual", BLUE, "solid"),
      line("‖τ − τ̂‖ at the start", "initial_shift_error", GREEN, "solid", Math.sqrt),
      line("‖τ − τ̂‖ after descent", "shift_error", GREEN, "dash", Math.sqrt),
    ],
    { xaxis: { title: "neurons", type: "log", tickvals: columns.map(([run]) => run.neurons) }, yaxis: LOG_AXIS },
  );
  figure.classList.add("tall");
  return card(title, `${inputs} inputs. The bounds' constants are 1; the green lines are measured.`, figure);
}

export const runsTable = (runs) =>
  foldedTable(
    `All ${counted(runs.length, "run")}`,
    [
      "Method",
      "Activation",
      "Noise",
      "Inputs",
      "Neurons",
      "Seed",
      "Verified",
      "Uniform error",
      "Weight error",
      "Shift error",
      "Queries",
      "Time",
      "Message",
    ],
    runs.map((run) => [
      run.learning_rate ? `${run.method}, rate ${run.learning_rate}` : run.method,
      run.activation,
      run.noise,
      run.inputs,
      run.neurons,
      run.seed,
      run.verified ? "yes" : "no",
      small(run.uniform_error),
      small(run.weight_error),
      small(run.shift_error),
      count(run.queries),
      duration(run.seconds),
      run.message,
    ]),
  );
