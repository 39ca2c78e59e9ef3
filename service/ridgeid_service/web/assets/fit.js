// The report of a fit.

import { GREEN, LOG_AXIS, ORANGE, chart, weightsChart, weightsRemark } from "./charts.js";
import { card, count, counted, duration, h, rounded, tiles, verdict } from "./dom.js";

const INPUTS_SHOWN = 10;

export function fitReport({ result, network }) {
  const { active_neurons: active, active_inputs: inputs, held_out_risk: heldOut } = result;
  const [sentence, ...more] = result.message.split(/(?<=\.) (?=[A-Z])/);
  return [
    verdict(result.zero_network ? "plain" : "good", sentence, more.join(" "), ...result.notes),
    tiles(
      ["Training risk", rounded(result.training_risk), `the zero network's: ${rounded(result.zero_risk)}`],
      heldOut != null && ["Held-out risk", rounded(heldOut), `on ${counted(result.held_out_rows, "row")}`],
      [
        "Nonzero weights",
        count(result.nonzero_weights),
        `${count(active)} of ${counted(result.neurons, "neuron")} active`,
      ],
      ["Penalty", rounded(result.penalty), `${rounded(result.constant)} × the oracle rate`],
      ["Time", duration(result.seconds), counted(result.rows, "row")],
    ),
    h(
      "div.cards",
      restartsCard(result.restarts),
      active > 0 &&
        network.neurons > 0 &&
        card("Sparsity", `${weightsRemark(network)} Exact zeros are blank.`, weightsChart(network)),
      inputs.length > 0 && inputsCard(result),
      result.trials.length > 1 && trialsCard(result),
      guaranteeCard(result),
    ),
  ];
}

function restartsCard({ count: total, settled, diverged, objectives, neurons }) {
  const dots = {
    y: objectives,
    x0: 1,
    customdata: neurons,
    mode: "markers",
    hovertemplate: "%{y:.6g}, with %{customdata} neurons<extra></extra>",
  };
  const remark = `${count(settled)} of ${count(total)} settled${diverged ? `, and ${count(diverged)} diverged` : ""}.`;
  return card(
    "Restarts",
    remark,
    chart("The objective at the end of each restart, best first", [dots], {
      xaxis: { title: "restarts, best first" },
      yaxis: { title: "objective" },
    }),
  );
}

/** Not a chart, since the names are the user's text. */
function inputsCard({ active_inputs: inputs, input_names: names, input_strengths: strengths }) {
  const strongest = [...inputs].sort((one, other) => strengths[other] - strengths[one]).slice(0, INPUTS_SHOWN);
  const bar = (input) =>
    h("label", h("span", names[input]), h("progress", { value: strengths[input], max: strengths[strongest[0]] }));
  return card(
    "Strongest inputs",
    "By the sum of |amplitude × weight| over the neurons.",
    h("div.bars", strongest.map(bar)),
  );
}

function trialsCard({ trials, penalty }) {
  const rising = [...trials].sort((one, other) => one.penalty - other.penalty);
  const curve = {
    x: rising.map((trial) => trial.penalty),
    y: rising.map((trial) => trial.held_out_risk),
    mode: "lines+markers",
    line: { color: ORANGE },
    hovertemplate: "penalty %{x:.3g}: %{y:.4g}<extra></extra>",
  };
  return card(
    "Choice of the penalty",
    "The dashed line is the one chosen.",
    chart("Held-out risk against the penalty", [curve], {
      xaxis: { title: "penalty", ...LOG_AXIS },
      yaxis: { title: "held-out risk", ...LOG_AXIS },
      shapes: [
        { type: "line", x0: penalty, x1: penalty, yref: "paper", y0: 0, y1: 1, line: { color: GREEN, dash: "dash" } },
      ],
    }),
  );
}

const condition = ({ name, holds, detail }) =>
  h(
    "p.bound",
    h(holds ? "span.badge.good" : "span.badge.plain", holds ? "holds" : "not met"),
    ` ${name} `,
    h("small", detail),
  );

const guaranteeCard = ({ guarantee, conditions, bounds }) =>
  card(
    "Guarantees",
    guarantee,
    conditions.map(condition),
    bounds.map((bound) =>
      h(
        "p.bound",
        h("strong", `Theorem ${bound.theorem}: `),
        `excess risk at most ${rounded(bound.excess_risk)} with probability ${+bound.probability.toPrecision(6)}, `,
        `if its unknown constant is at most ${rounded(bound.largest_constant)}. `,
        h("small", `It assumes: ${bound.assumed.join("; ")}. ${bound.doubt ? `In doubt: ${bound.doubt}` : ""}`),
      ),
    ),
  );
