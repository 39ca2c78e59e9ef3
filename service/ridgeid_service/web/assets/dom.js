// Elements and the words in them. Strings become text nodes, so nothing that a user or a server wrote is ever markup.

/** `h("p.note", {title: "…", onclick}, "text", child)`. The attributes may be left out; empty children are dropped. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

export const count = (number) => Math.round(number).toLocaleString("en");
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const rounded = (number) => (number >= 100 ? count(number) : String(+number.toPrecision(3)));
export const small = (number) => (typeof number === "number" ? number.toExponential(1) : "–");
export const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
export const distinct = (values) => [...new Set(values)];

export function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 120) return `${seconds.toFixed(1)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

/** From `[label, value, remark]` triples. */
export function tiles(...facts) {
  const tile = ([label, value, remark]) => h("div", h("dt", label), h("dd", value, remark && h("small", remark)));
  return h("dl.tiles", facts.filter(Boolean).map(tile));
}

export const verdict = (tone, sentence, ...details) =>
  h(
    `section.verdict.${tone}`,
    h("h2", sentence),
    details.map((detail) => detail && h("p", detail)),
  );

export const card = (title, remark, ...content) =>
  h("section.card", h("h3", title), remark && h("p.remark", remark), ...content);

/** A table that is built when it is first opened, since it may be long. */
export function foldedTable(title, columns, rows) {
  const row = (tag) => (cells) =>
    h(
      "tr",
      cells.map((cell) => h(tag, String(cell))),
    );
  const table = () => h("table", h("thead", row("th")(columns)), h("tbody", rows.map(row("td"))));
  const content = h("div.scrolls", { tabindex: 0 });
  return h(
    "details.card",
    { ontoggle: () => content.firstChild ?? content.append(table()) },
    h("summary", title),
    content,
  );
}

/** Radio buttons that look like tabs, from `[value, label]` pairs. The first is chosen. */
export function tabs(title, choices, choose) {
  const tab = ([value, label], index) =>
    h("label", h("input", { type: "radio", name: title, checked: index === 0, onchange: () => choose(value) }), label);
  return h("fieldset.tabs", { "aria-label": title }, choices.map(tab));
}
