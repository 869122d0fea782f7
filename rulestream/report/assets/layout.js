"use strict";
// The frame of the page. Names reach the document only as text nodes, never as markup.

const data = JSON.parse(document.getElementById("data").textContent);

function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  element.append(...children.flat().filter((child) => child != null && child !== false));
  return element;
}

function formatter(options) {
  const format = new Intl.NumberFormat("en", options);
  return (value) => (value == null ? "–" : format.format(value));
}

const whole = formatter({});
const decimal = formatter({ minimumFractionDigits: 2, maximumFractionDigits: 2 });
const precise = formatter({ minimumSignificantDigits: 3, maximumSignificantDigits: 3 });
const percent = formatter({ style: "percent", minimumFractionDigits: 1, maximumFractionDigits: 1 });
const smallPercent = formatter({ style: "percent", minimumSignificantDigits: 3, maximumSignificantDigits: 3 });
const plural = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;

// Escape codes and the marks that reorder text are spelt out, as on the terminal.
const visible = (name) =>
  name.replace(/[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, (mark) =>
    `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`);

const named = (name, style) => h("bdi", { class: style }, visible(name));
const items = (names, style = "") => names.map((name) => named(name, `item ${style}`));
const meter = (share, text = percent(share)) => h("span", { class: "meter", style: `--share: ${100 * share}%` }, text);
const model = /^[\p{L}\p{N}._-]+$/u.test(data.model) ? data.model : "MODEL"; // safe to paste into a shell
const command = (verb, options = "") => h("code", {}, `rulestream ${verb} ${model} ${options}`.trim());
const empty = (...why) => h("p", { class: "empty" }, why);

function heading(subject, figures) {
  const shown = Object.entries(figures).filter(([, value]) => value != null);
  if (data.rejected) shown.push(["Rejected records", whole(data.rejected)]);
  document.querySelector("header").append(
    h("h1", {}, named(data.model)),
    h("p", {}, subject),
    h("dl", { class: "figures" }, shown.map(([label, value]) => h("div", {}, h("dt", {}, label), h("dd", {}, value)))),
  );
  const pending = data.pending ? ` ${plural(data.pending, "newer record")} had yet to reach the rules.` : "";
  document.querySelector("footer").append(
    h("p", {}, `Written by rulestream at ${data.written}. Window: ${data.window}.${pending}`),
  );
}

function section(id, title, explanation, style) {
  const element = h("section", { id, class: style }, h("h2", {}, title), h("p", {}, explanation));
  return document.querySelector("main").appendChild(element);
}

function sayLeftOut(parent, kept, total, noun, order, ...remedy) {
  if (kept >= total) return;
  const text = `This page holds the ${whole(kept)} ${order} of ${plural(total, noun)}, `;
  parent.append(h("p", { class: "left-out" }, text, `and leaves out ${whole(total - kept)}. `, remedy, " lists all."));
}
