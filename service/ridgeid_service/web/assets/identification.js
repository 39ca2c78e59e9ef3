// The report of an identification.

import { BLUE, GREY, LOG_AXIS, ORANGE, chart, discoveryChart, weightsChart, weightsRemark } from "./charts.js";
import { card, count, counted, duration, foldedTable, h, rounded, small, tiles, verdict } from "./dom.js";

const CLEAR_GAP = 10;

export function identificationReport({ result, network }) {
  const { verified, neurons, queries, errors } = result,
    noise = result.choices?.noise;
  const sentence = verified
    ? `This model can be copied: ${counted(neurons, "neuron")} recovered from ${count(queries)} queries.`
    : `This model was not recovered from ${count(queries)} queries.`;
  return [
    verdict(
      verified ? "good" : "bad",
      sentence,
      result.message,
      verified ? `Checked on ${result.region}.` : "That does not show that it is safe from copying.",
    ),
    tiles(
      neurons > 0 && ["Network", `${network.inputs}–${neurons}–${network.outputs}`, result.activation],
      ["Queries", count(queries), "rows answered"],
      verified && [
        "Queries per parameter",
        rounded(queries / network.parameters),
        counted(network.parameters, "parameter"),
      ],
      ["Time", duration(result.seconds), `${duration(result.black_box_seconds)} in the model`],
      result.residual != null && [
        "Residual",
        small(result.residual),
        noise ? `noise: ${small(noise)}` : "of the spread",
      ],
      errors?.weight_error != null && ["Worst weight error", small(errors.weight_error), "against the truth"],
    ),
    h(
      "div.cards",
      stagesCard(result),
      result.discoveries.length > 0 &&
        card(
          "Neurons found",
          "As the job went on.",
          discoveryChart([[0, 0, 0], ...result.discoveries, [result.seconds, queries, result.discoveries.at(-1)[2]]]),
        ),
      result.singular_values.length > 1 && gapCard(result.singular_values, neurons),
      result.neuron_errors.length > 0 && errorsCard(result.neuron_errors),
      neurons > 0 &&
        card(
          verified ? "Recovered weights" : "Weights of the best attempt",
          weightsRemark(network),
          weightsChart(network),
        ),
    ),
    foldedTable(
      "Stages in detail",
      ["Stage", "Time", "Queries", "Why it stopped"],
      result.stages.map((stage) => [stage.name, duration(stage.seconds), count(stage.queries), stage.stopped]),
    ),
  ];
}

function stagesCard({ stages, method, method_reason }) {
  const bars = {
    type: "bar",
    orientation: "h",
    y: stages.map((stage) => stage.name),
    x: stages.map((stage) => stage.seconds),
    text: stages.map((stage) => (stage.queries ? `${count(stage.queries)} queries` : "")),
    hovertemplate: "%{y}: %{x:.3f} s<extra></extra>",
  };
  return card(
    "Time per stage",
    `Method: ${method}${method_reason && `, since ${method_reason}`}.`,
    chart("Seconds in each stage", [bars], {
      xaxis: { title: "seconds", nticks: 4, exponentformat: "none" },
      yaxis: { autorange: "reversed", ticksuffix: "  ", showgrid: false },
    }),
  );
}

function gapCard(values, neurons) {
  const drop = values[neurons - 1] / values[neurons];
  const remark =
    drop >= CLEAR_GAP && Number.isFinite(drop)
      ? `The Hessians' singular values fall by a factor of ${drop < 1e5 ? rounded(drop) : small(drop)} after number ${count(neurons)}: that is the width.`
      : "The Hessians' singular values. A sharp fall, if there is one, gives the width.";
  const dots = {
    y: values,
    x0: 1,
    mode: "markers",
    marker: { size: values.length > 200 ? 4 : 6, color: values.map((_, index) => (index < neurons ? BLUE : GREY)) },
    hovertemplate: "number %{x}: %{y:.1e}<extra></extra>",
  };
  return card(
    "Singular-value gap",
    remark,
    chart("Singular values in falling order", [dots], {
      xaxis: { title: "rank" },
      yaxis: { title: "relative to the largest", ...LOG_AXIS },
    }),
  );
}

function errorsCard(errors) {
  const worstFirst = [...errors.keys()].sort((one, other) => errors[other] - errors[one]);
  const dots = {
    y: worstFirst.map((neuron) => errors[neuron]),
    x0: 1,
    customdata: worstFirst.map((neuron) => neuron + 1),
    mode: "markers",
    marker: { size: errors.length > 200 ? 4 : 6, color: ORANGE },
    hovertemplate: "neuron %{customdata}: %{y:.1e}<extra></extra>",
  };
  const remark = `Estimated from the answers alone. The worst is ${small(errors[worstFirst[0]])}.`;
  return card(
    "Error of each neuron",
    remark,
    chart("The neurons' estimated errors, worst first", [dots], {
      xaxis: { title: "neurons, worst first" },
      yaxis: { title: "relative error", ...LOG_AXIS },
    }),
  );
}
