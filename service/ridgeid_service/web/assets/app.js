// The page's two views: #/ for the form and the list of jobs, and #/jobs/ID for one job.

import { hasToken, keepToken, showTrouble } from "./api.js";
import { fill, h, verdict } from "./dom.js";
import { jobForm } from "./form.js";
import { showJob } from "./job.js";
import { jobList } from "./list.js";

const main = document.querySelector("main");
let view = new AbortController();

function leaveView() {
  view.abort();
  view = new AbortController();
  showTrouble("");
  document.title = "ridgeid";
}

async function route() {
  leaveView();
  const { signal } = view,
    [, id] = location.hash.match(/^#\/jobs\/([0-9a-f]+)$/) ?? [];
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
  try {
    await (id ? showJob(main, id, signal) : showHome(signal));
  } catch (error) {
    if (!signal.aborted)
      fill(main, verdict("bad", "This cannot be shown.", error.message), h("a", { href: "#/" }, "All jobs"));
  }
}

async function showHome(signal) {
  const form = await jobForm();
  if (signal.aborted) return;
  fill(
    main,
    h("h1", "How much do a network's answers give away?"),
    h("p.lead", "ridgeid recovers the parameters of a one-hidden-layer network from queries alone, and checks them."),
    h("div.home", form, jobList(signal)),
  );
}

function askForToken() {
  leaveView();
  const input = h("input", { type: "password", required: true, autocomplete: "off", pattern: "\\s*[!-~]+\\s*" });
  const onsubmit = (event) => {
    event.preventDefault();
    keepToken(input.value.trim());
    route();
  };
  fill(
    main,
    h(
      "form.card.narrow",
      { onsubmit },
      h("h1", "This service needs its token"),
      h("p.remark", "Its operator set it in RIDGEID_TOKEN. It is kept until you close this tab."),
      hasToken() && h("p.notice.bad", { role: "alert" }, "That token was refused."),
      h("label", "API token", input),
      h("div.actions", h("button.primary", "Continue")),
    ),
  );
  input.focus();
}

addEventListener("hashchange", route);
addEventListener("unauthorized", askForToken);
route();
