// One job: live while it runs, then its report.

import { download, get, poll, post, remove, showTrouble } from "./api.js";
import { discoveryChart, discoveryTraces } from "./charts.js";
import { capitalised, card, count, duration, fill, h, tiles, verdict } from "./dom.js";
import { resumptionFields } from "./fields.js";
import { filledIn } from "./form.js";
import { badge, isFinished, moment } from "./list.js";
import { report } from "./report.js";

const QUICK_MILLISECONDS = 150,
  SLOW_MILLISECONDS = 1000;
const QUICK_LOOKS = 100;
const NETWORK_FORMATS = { npz: "NumPy", onnx: "ONNX", safetensors: "safetensors", json: "JSON" };

const STAGES = {
  probe: "Measuring the model's scale and noise.",
  hessians: "Sampling its curvature. Most of the queries go here.",
  span: "Counting the neurons that the curvature shows.",
  directions: "Finding each neuron's direction.",
  lift: "Extending the weights to all inputs.",
  walks: "Walking along circles, to find where neurons switch.",
  readings: "Reading each neuron where it switches.",
  "signs and shifts": "Reading each neuron's bias and amplitude.",
  refinement: "Polishing all parameters together.",
  verification: "Checking the copy on fresh queries.",
  penalty: "Choosing the penalty on held-out rows.",
  restarts: "Descending from many starts.",
  polish: "Polishing the best restart.",
};

export async function showJob(main, id, signal) {
  const path = `v1/jobs/${id}`,
    live = liveView();
  let status,
    looks = 0;
  await poll(signal, async () => {
    const job = await get(path, { signal }),
      finished = isFinished(job);
    const data = finished && (await get(`${path}/report?format=json`, { signal }).catch(noneIfConflict));
    document.title = `${finished ? capitalised(job.status) : percent(job)} · ${job.title}`;
    if (job.status !== status) {
      status = job.status;
      const hadFocus = main.contains(document.activeElement);
      fill(main, heading(job, actions(job, path, data)), finished ? (data ? report(data) : ending(job)) : live.element);
      if (hadFocus) main.focus({ preventScroll: true });
    }
    if (finished) return null;
    live.update(job);
    return ++looks < QUICK_LOOKS ? QUICK_MILLISECONDS : SLOW_MILLISECONDS;
  });
}

/** A job that broke off has no result. */
function noneIfConflict(error) {
  if (error.status !== 409) throw error;
}

const percent = (job) => `${Math.floor(job.progress * 100)}%`;

const heading = (job, buttons) =>
  h(
    "header.heading",
    h("div", h("h1", job.title), h("p.remark", badge(job), ` ${job.kind} · ${moment(job.created_at)} · ${job.id}`)),
    h("div.actions", buttons),
  );

function actions(job, path, data) {
  const button = (selector, label, act) =>
    h(selector, { onclick: () => act().catch((error) => showTrouble(error.message)) }, label);
  const saves = (selector, label, route, format) =>
    button(selector, label, () => download(`${path}/${route}?format=${format}`, `${job.id}.${format}`));
  if (!isFinished(job)) return button("button.danger", "Cancel", () => post(`${path}/cancel`));
  const forget = async () => {
    if (!confirm("Delete this job and all that it found?")) return;
    await remove(path);
    location.hash = "#/";
  };
  return [
    data?.network?.neurons > 0 &&
      h(
        "div.group",
        { role: "group", "aria-label": "Download the network" },
        h("span", "Download"),
        Object.entries(NETWORK_FORMATS).map(([format, label]) => saves("button", label, "network", format)),
      ),
    data?.kind === "sweep" && saves("button", "Download CSV", "result", "csv"),
    data && saves("button", "Save report", "report", "html"),
    job.status !== "succeeded" &&
      button("button", "Resume", async () => (job.kind === "identify" ? askToResume(job, path) : resume(path))),
    button("button.danger", "Delete", forget),
  ];
}

async function resume(path, changes = {}) {
  await post(`${path}/resume`, JSON.stringify(changes));
  dispatchEvent(new Event("hashchange"));
}

function askToResume(job, path) {
  const fields = h("div.fields", resumptionFields(job)),
    refusal = h("p.notice.bad", { role: "alert" });
  const onsubmit = (event) => {
    event.preventDefault();
    filledIn({}, fields)
      .then((changes) => resume(path, changes))
      .catch((error) => fill(refusal, error.message));
  };
  const dialog = h(
    "dialog.card",
    { onclose: () => dialog.remove(), "aria-label": "Resume" },
    h(
      "form",
      { onsubmit },
      h("h2", "Resume this job"),
      h("p.remark", "The answers that it has are not paid for again."),
      fields,
      refusal,
      h(
        "div.actions",
        h("button.primary", "Go on"),
        h("button", { type: "button", onclick: () => dialog.close() }, "Not now"),
      ),
    ),
  );
  document.querySelector("main").append(dialog);
  dialog.showModal();
}

function ending(job) {
  const spent = job.queries > 0 && `It had spent ${count(job.queries)} queries. Resuming does not pay for them again.`;
  return job.status === "cancelled"
    ? verdict("plain", "This job was cancelled.", spent)
    : verdict("bad", "This job could not be finished.", job.error, spent);
}

function liveView() {
  const stage = h("h2", { "aria-live": "polite" }),
    bar = h("progress", { "aria-label": "Progress" });
  const about = h("p"),
    counts = h("div"),
    points = [],
    curve = discoveryChart(points),
    curveCard = card("Neurons found", "", curve);
  function update(job) {
    const seconds = job.started_at ? Math.max((Date.now() - new Date(job.started_at)) / 1000, 0) : 0;
    const words = job.status === "queued" ? "Waiting for its turn" : capitalised(job.stage ?? "starting");
    const identifies = job.kind === "identify";
    if (stage.textContent !== words) stage.textContent = words;
    fill(about, STAGES[job.stage]);
    if (job.stage) bar.value = job.progress;
    fill(
      counts,
      tiles(
        ["Done", percent(job)],
        job.kind !== "fit" && ["Queries", count(job.queries)],
        identifies && ["Neurons found", count(job.neurons_found)],
        ["Time", duration(seconds)],
      ),
    );
    curveCard.hidden = !identifies || !job.stage;
    if (curveCard.hidden) return;
    if (points.length > 1 && points.at(-2)[2] === job.neurons_found) points.pop(); // a level stretch needs only its ends
    points.push([seconds, job.queries, job.neurons_found]);
    curve.redraw(discoveryTraces(points));
  }
  return { element: [h("section.verdict.busy", stage, about, bar), counts, curveCard], update };
}
