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

// JSON has no infinity, so it comes as text. An undefined measure is the worst.
const numeric = (value) => (value === "inf" ? Infinity : value === "-inf" || value == null ? -Infinity : value);

function formatter(options) {
  const format = new Intl.NumberFormat("en", options);
  return (value) => (value == null ? "–" : format.format(numeric(value)));
}

const whole = formatter({});
const decimal = formatter({ minimumFractionDigits: 2, maximumFractionDigits: 2 });
const precise = formatter({ minimumSignificantDigits: 3, maximumSignificantDigits: 3 });
const rounded = formatter({ style: "percent", minimumFractionDigits: 1, maximumFractionDigits: 1 });
const percent = (share) => (share > 0.999 && share < 1 ? ">99.9%" : rounded(share)); // only a certainty is 100%
const smallPercent = formatter({ style: "percent", minimumSignificantDigits: 3, maximumSignificantDigits: 3 });
const plural = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const sentence = (text) => `${text.startsWith(data.model) ? text[0] : text[0].toUpperCase()}${text.slice(1)}.`;

// Escape codes and the marks that reorder text are spelt out, as on the terminal.
const visible = (name) =>
  name.replace(/[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, (mark) =>
    `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`);

const named = (name, style) => h("bdi", { class: style }, visible(name));
const meter = (share, text = percent(share)) => h("span", { class: "meter", style: `--share: ${100 * share}%` }, text);
const model = /^(?!-)[\p{L}\p{N}._-]+$/u.test(data.model) ? data.model : "MODEL"; // safe to paste into a shell
const command = (verb, options = "") => h("code", {}, `rulestream ${verb} ${model} ${options}`.trim());
const empty = (...why) => h("p", { class: "empty" }, why);
const shown = (row, field) => row[`${field}_label`] ?? row[field];
const ruleKey = (row) => JSON.stringify([row.if, row.then]);

// A note names an option as Python does, in backticks. Quoted text is the user's own.
const withFlags = (note) => note.replace(/`([a-z_]+)(?:=([^`]*))?`|(?<!\w)'[^']*'|"[^"]*"/g, (text, name, value) =>
  (name ? `--${name.replace(/_$/, "").replaceAll("_", "-")}${value ? ` ${value}` : ""}` : text));

function rowsOf(columns) {
  const fields = Object.keys(columns);
  return (columns[fields[0]] ?? []).map((_, row) => Object.fromEntries(fields.map((name) => [name, columns[name][row]])));
}

// What shows the model runs now, and again whenever a served model has changed.
const followers = [];
const refresh = () => Promise.all(followers.map((follower) => follower()));
function whenPublished(follower) {
  followers.push(follower);
  follower();
}

function whenThemeChanges(redraw) {
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
}

// For a section of charts, which take their colours when they are drawn.
function keepDrawn(redraw) {
  whenPublished(redraw);
  whenThemeChanges(redraw);
}

function heading(subject, figures) {
  whenPublished(() => {
    const listed = Object.entries(figures()).filter(([, value]) => value != null);
    if (data.rejected) listed.push(["Rejected records", whole(data.rejected)]);
    const figure = ([label, value]) => h("div", {}, h("dt", {}, label), h("dd", {}, value));
    document.querySelector("header").replaceChildren(
      h("h1", {}, named(data.model)), h("p", {}, subject), h("dl", { class: "figures" }, listed.map(figure)));
    const origin = data.served ? "This page follows the model. It was last updated" : "Written by rulestream";
    const pending = data.pending ? ` ${plural(data.pending, "newer record")} had yet to reach the rules.` : "";
    const options = data.options ? ` It holds only what these options choose: ${visible(data.options)}.` : "";
    document.querySelector("footer").replaceChildren(
      h("p", {}, `${origin} at ${data.written}. Window: ${data.window}.${pending}${options}`));
  });
}

// A section that is there already starts afresh, in its place.
function section(id, title, explanation, style) {
  const element = document.getElementById(id)
    ?? document.querySelector("main").appendChild(h("section", { id, class: style }));
  for (const drawn of element.querySelectorAll(".chart")) Plotly.purge(drawn);
  element.replaceChildren(h("h2", {}, title), h("p", {}, explanation));
  return element;
}
