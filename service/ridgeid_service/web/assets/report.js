// A finished job's report, the same on the service's page and in a saved file.

import { fill, h } from "./dom.js";
import { figuresReport } from "./figures.js";
import { fitReport } from "./fit.js";
import { identificationReport } from "./identification.js";
import { sweepReport } from "./sweep.js";

const REPORTS = { identify: identificationReport, sweep: sweepReport, fit: fitReport, figures: figuresReport };

export const report = (data) => REPORTS[data.kind](data);

export function showSaved(data) {
  document.title = data.title;
  fill(document.querySelector("main"), h("header.heading", h("h1", data.title)), report(data));
}
