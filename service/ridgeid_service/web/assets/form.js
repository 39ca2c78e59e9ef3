// The form for a new job.

import { get, post } from "./api.js";
import { count, counted, fill, h, tabs } from "./dom.js";
import { formTabs } from "./fields.js";

const MEBIBYTE = 2 ** 20;

let kept; // so that what was typed is still there after a look at a job

export const jobForm = async () => (kept ??= build((await get("openapi.json")).components.schemas));

function build(schemas) {
  const all = formTabs(schemas),
    panel = h("div"),
    said = h("div", { "aria-live": "polite" });
  const name = h(
    "div.fields",
    h("label.wide", h("span", "Name"), h("input", { name: "name", placeholder: "optional", autocomplete: "off" })),
  );
  const estimator = h("button", { type: "button", onclick: () => attempt(estimator, estimate) }, "Estimate");
  const starter = h("button.primary", "Start");
  let tab;

  function choose(title) {
    tab = all[title];
    tab.content ??= [
      h("p.remark", tab.about),
      h("div.fields", tab.main),
      tab.more && h("details", h("summary", "More options"), h("div.fields", tab.more)),
    ];
    fill(panel, tab.content, tab.base && name);
    fill(said);
    estimator.hidden = !tab.base?.target;
  }

  async function attempt(button, act) {
    if (form.querySelector("[aria-busy]") || !form.reportValidity()) return;
    button.setAttribute("aria-busy", "true");
    for (const control of form.elements) control.removeAttribute("aria-invalid");
    fill(said);
    try {
      await act(tab.base ? JSON.stringify(await filledIn(tab.base, panel)) : form.elements.job.value);
    } catch (error) {
      const complaints = error.errors?.length
        ? error.errors.map((problem) => pointOut(form, problem))
        : [error.message];
      fill(
        said,
        complaints.map((complaint) => h("p.notice.bad", { role: "alert" }, complaint)),
      );
    } finally {
      button.removeAttribute("aria-busy");
    }
  }

  const start = async (job) => (location.hash = `#/jobs/${(await post("v1/jobs", job)).id}`);
  const estimate = async (job) => fill(said, h("p.notice.plain", estimateWords(await post("v1/estimates", job))));
  const form = h(
    "form.card",
    { onsubmit: (event) => (event.preventDefault(), attempt(starter, start)) },
    h("h2", "New job"),
    tabs(
      "Kind of job",
      Object.keys(all).map((title) => [title, title]),
      choose,
    ),
    panel,
    h("div.actions", starter, estimator),
    said,
  );
  choose(Object.keys(all)[0]);
  return form;
}

/** The job, with each field that is not empty at its path. Files are uploaded on the way. */
export async function filledIn(base, panel) {
  const job = structuredClone(base);
  for (const control of panel.querySelectorAll("[name]")) {
    const text = control.value.trim(),
      steps = control.name.split("."),
      last = steps.pop();
    if (!text) continue;
    const value = control.files
      ? (await post("v1/files", control.files[0])).id
      : (control.read ?? String)(text, control.name);
    steps.reduce((parent, step) => (parent[step] ??= {}), job)[last] = value;
  }
  return job;
}

/** Mark the field that was refused, and word the refusal with that field's label. */
function pointOut(form, { field, detail }) {
  const control = form.elements.namedItem(field.replace(/\[.*/, ""));
  control?.setAttribute("aria-invalid", "true");
  control?.closest("details")?.setAttribute("open", "");
  control?.focus();
  return `${control?.previousSibling.textContent ?? field}: ${detail}`;
}

function estimateWords({ neurons, queries, noisy_queries, memory_bytes, width_known }) {
  const about = (number) => count(+number.toPrecision(2));
  return (
    `${width_known ? "For" : "The width is not known. For"} ${counted(neurons, "neuron")}: about ${about(queries)} queries, ` +
    `or ${about(noisy_queries)} if the answers are rounded or noisy, and ${about(memory_bytes / MEBIBYTE)} MiB of memory.`
  );
}
