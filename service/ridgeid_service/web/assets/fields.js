// The form's tabs. A field's name is its path in the job, which is also how the service names a field that it refuses.

import { Refusal } from "./api.js";
import { h } from "./dom.js";

const refuse = (field, detail) => {
  throw new Refusal(422, { detail: `${field}: ${detail}`, errors: [{ field, detail }] });
};

// What is no number goes as text, for the service to refuse by name.
const asNumber = (text) => (Number.isFinite(+text) ? +text : text);
const split = (text) => text.split(/[\s,;]+/).filter(Boolean);
const asNumbers = (text) => split(text).map(asNumber);
const asHeaders = (text, name) =>
  Object.fromEntries(
    text
      .split("\n")
      .filter((line) => line.trim())
      .map(
        (line) =>
          line.match(/^\s*([^:]+?)\s*:\s*(.*?)\s*$/)?.slice(1) ??
          refuse(name, "are written Name: value, one to a line"),
      ),
  );

function field(tag, name, label, read, { hint, wide, ...attributes } = {}, ...content) {
  const control = h(tag, { name, spellcheck: "false", autocomplete: "off", ...attributes }, ...content);
  control.read = read;
  return h(wide ? "label.wide" : "label", h("span", label), control, hint && h("small", hint));
}

const text = (name, label, more) => field("input", name, label, String, more);
const number = (name, label, more) => field("input", name, label, asNumber, more);
const numbers = (name, label, more) => field("input", name, label, asNumbers, more);
const words = (name, label, more) => field("input", name, label, (value) => split(value.toLowerCase()), more);
const file = (name, label, hint) =>
  field("input", name, label, null, { type: "file", required: true, wide: true, hint });
const headers = (name) =>
  field("textarea", name, "Headers", asHeaders, {
    wide: true,
    placeholder: "Authorization: Bearer …",
    hint: "Erased when the job ends.",
  });

/** What may change when an identification is resumed. */
export const resumptionFields = ({ target, options }) => [
  number("max_queries", "Most queries", {
    wide: true,
    placeholder: options.max_queries,
    hint: "For the whole job, what it has spent included.",
  }),
  target.type === "endpoint" && [
    headers("headers"),
    text("url", "URL", { wide: true, placeholder: "only if it holds credentials" }),
  ],
];

/** The choices come from the API's own description. `blank` words the choice to leave the field out. */
function choice(name, label, schema, blank) {
  const values = (schema.anyOf ?? [schema]).flatMap((branch) => branch.enum ?? []);
  const options = values.map((value) => h("option", { selected: !blank && value === schema.default }, value));
  return field("select", name, label, String, {}, blank && h("option", { value: "" }, blank), options);
}

export function formTabs(schemas) {
  const options = schemas.Options.properties,
    teacher = schemas.TeacherTarget.properties,
    fit = schemas.TableFitOptions.properties;
  const link = () => choice("options.link", "Final layer", options.link);
  const bounds = () => numbers("options.bounds", "Input range", { placeholder: "such as -1, 1" });
  const budget = (name) => number(name, "Most queries", { placeholder: "default" });
  const solver = () => [
    choice("options.method", "Method", options.method),
    number("options.neurons", "Known width", { placeholder: "find out" }),
    choice("options.activation", "Known activation", options.activation, "find out"),
    number("options.tolerance", "Tolerance", { placeholder: "default" }),
    number("options.seed", "Seed of queries", { placeholder: "0" }),
    budget("options.max_queries"),
  ];
  const methods = schemas.SweepRequest.properties.methods.items.enum.join(", ");
  return {
    Teacher: {
      about: "A random network, hidden from the solver. The quickest way to see ridgeid work.",
      base: { target: { type: "teacher" } },
      main: [
        number("target.inputs", "Inputs", { value: 30, required: true }),
        number("target.neurons", "Neurons", { value: 200, required: true }),
        choice("target.activation", "Activation", teacher.activation),
      ],
      more: [
        choice("target.family", "Family", teacher.family),
        number("target.seed", "Teacher's seed", { placeholder: "0" }),
        bounds(),
        solver(),
      ],
    },
    Endpoint: {
      about: "A served model that you own or may audit. Estimate first: that spends no query.",
      base: { target: { type: "endpoint" } },
      main: [
        text("target.url", "URL", {
          wide: true,
          required: true,
          placeholder: "http://localhost:8080/v2/models/teacher/infer",
        }),
        number("target.inputs", "Inputs", { placeholder: "ask the model" }),
        bounds(),
        link(),
      ],
      more: [
        headers("target.headers"),
        choice("target.protocol", "Protocol", schemas.EndpointTarget.properties.protocol, "from the URL"),
        text("target.output", "Output's name"),
        number("target.requests_per_second", "Requests a second", { placeholder: "no limit" }),
        solver(),
      ],
    },
    File: {
      about: "A model file, run as a black box.",
      base: { target: { type: "file" } },
      main: [file("target.file", "Model", "ONNX, or ridgeid's own npz, JSON or safetensors."), bounds()],
      more: [
        text("target.output", "Output's name"),
        number("target.inputs", "Inputs", { placeholder: "from the file" }),
        solver(),
      ],
    },
    Sweep: {
      about: "A phase diagram: random teachers with 0.4 × inputs^order neurons.",
      base: { kind: "sweep" },
      main: [
        numbers("inputs", "Inputs", { value: "10, 15, 20, 25", required: true }),
        numbers("orders", "Orders", { value: "0.5, 1, 1.5, 2", required: true }),
        number("repetitions", "Repetitions", { value: 2 }),
      ],
      more: [
        words("methods", "Methods", { wide: true, placeholder: "auto", hint: `Any of ${methods}.` }),
        words("activations", "Activations", {
          wide: true,
          placeholder: "tanh",
          hint: `Any of ${teacher.activation.enum.join(", ")}.`,
        }),
        numbers("noises", "Noise levels", { placeholder: "0" }),
        number("sgd.seconds", "Seconds of SGD", { placeholder: schemas.SgdSettings.properties.seconds.default }),
        number("seed", "First seed", { placeholder: "0" }),
        budget("max_queries"),
      ],
    },
    Fit: {
      about: "No model to query? Fit a sparse network to a table of recorded data.",
      base: { kind: "fit" },
      main: [
        file("file", "Table", "CSV, TSV, Parquet or npz."),
        text("target", "Column to predict", { placeholder: "y" }),
        number("options.neurons", "Neurons", { placeholder: fit.neurons.default }),
        choice("options.activation", "Activation", fit.activation),
      ],
      more: [
        field("input", "ignore", "Columns to leave out", (names) => names.split(",").map((name) => name.trim()), {
          wide: true,
          placeholder: "id, date",
        }),
        number("options.penalty", "Penalty", { placeholder: "choose for me" }),
        number("options.restarts", "Restarts", { placeholder: "default" }),
        choice("decimal", "Decimal mark", schemas.FitRequest.properties.decimal, "find out"),
        number("options.seed", "Seed", { placeholder: "0" }),
      ],
    },
    JSON: {
      about: "Any job, as the API takes it.",
      main: [
        field(
          "textarea",
          "job",
          "Job",
          null,
          { wide: true, rows: 8, required: true },
          '{\n  "target": {"type": "teacher", "inputs": 50, "neurons": 1000},\n  "options": {"seed": 1}\n}',
        ),
      ],
    },
  };
}
