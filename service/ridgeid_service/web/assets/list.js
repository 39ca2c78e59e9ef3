// The list of jobs, and how a job is named wherever it appears.

import { get, poll } from "./api.js";
import { count, fill, h } from "./dom.js";

const PAGE = 12;
const BUSY_MILLISECONDS = 1000,
  IDLE_MILLISECONDS = 4000;

export const isFinished = (job) => !["queued", "running"].includes(job.status);
export const badge = (job) => h(`span.badge.${job.status}`, job.status);
export const moment = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export function jobList(signal) {
  const rows = h("div"),
    pager = h("div.actions"),
    cursors = [];
  let shown;

  async function refresh() {
    const cursor = cursors.at(-1);
    const page = await get(`v1/jobs?limit=${PAGE}${cursor ? `&cursor=${cursor}` : ""}`, { signal });
    if (cursor === cursors.at(-1) && shown !== (shown = JSON.stringify(page))) draw(page);
    return page.jobs.every(isFinished) ? IDLE_MILLISECONDS : BUSY_MILLISECONDS;
  }

  function draw({ jobs, next_cursor }) {
    const focused = section.contains(document.activeElement) && document.activeElement.id;
    const turn = (label, move) => h("button", { id: label, onclick: () => (move(), refresh()) }, label);
    fill(rows, jobs.length ? h("ul.jobs", jobs.map(row)) : empty());
    fill(
      pager,
      cursors.length > 0 && turn("Newer", () => cursors.pop()),
      next_cursor && turn("Older", () => cursors.push(next_cursor)),
    );
    if (focused) (document.getElementById(focused) ?? section.querySelector("a"))?.focus();
  }

  const section = h("section.card", h("h2", "Jobs"), rows, pager);
  poll(signal, refresh).catch((error) => fill(rows, h("p.notice.bad", error.message)));
  return section;
}

const empty = () =>
  h("p.empty", h("strong", "No jobs yet"), "Start the random teacher as it stands: it takes a second or two.");

function row(job) {
  const facts = [job.kind, job.queries > 0 && `${count(job.queries)} queries`, moment(job.created_at)];
  return h(
    "li",
    h(
      "a",
      { href: `#/jobs/${job.id}`, id: `job-${job.id}` },
      h("strong", job.title),
      badge(job),
      h("small", facts.filter(Boolean).join(" · ")),
      job.status === "running" && h("progress", { value: job.progress, "aria-label": "Progress" }),
    ),
  );
}
