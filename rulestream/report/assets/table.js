// A table of what a command lists, a page at a time, with boxes for the command's filters.
//
// A column has a `label`, the `field` that it shows and a `cell(row)`. It may have a `hint`, and `least`, the scale of a
// lower bound that the user types. One that is `optional` is shown if the rows have its field.
// `sorts` names the parameter that orders the rows. `batch` rows are asked for at first, and more as the pages turn.
// `lacks(question)` may say what the user must choose before there is anything to ask.

const TYPING_MILLISECONDS = 250, MOST_ROWS = 100_000;

class Table {
  constructor(parent, name, { route = name, fixed = {}, question = {}, columns, searches = true, ...settings }) {
    Object.assign(this, { page: 12, batch: 1500, sorts: "order", onChange() {}, onPoint() {}, lacks() {} });
    Object.assign(this, settings);
    Object.assign(this, { parent, question, columns, rows: [], first: 0, asked: 0, opened: new Map() });
    this.source ??= data.served ? new ApiSource(route, fixed) : new FileSource(data.tables[name]);
    this.chosen = h("button", { class: "chosen", hidden: true, onclick: () => this.choose() });
    this.controls = h("div", { class: "controls" },
      searches && this.searchBox(), columns.map((column) => column.least && this.boundBox(column)), this.chosen);
    this.headers = columns.map((column) =>
      h("th", { class: column.style, scope: "col", title: column.hint }, column.isNumber && this.sorts
        ? h("button", { onclick: () => this.set({ [this.sorts]: column.field }) }, column.label) : column.label));
    this.body = h("tbody");
    this.summary = h("output", { tabindex: -1 });
    this.back = h("button", { onclick: () => this.turn(this.first - this.page) }, "Previous");
    this.on = h("button", { onclick: () => this.turn(this.first + this.page) }, "Next");
    this.notes = h("p", { class: "notes" });
    this.element = h("table", {}, h("thead", {}, h("tr", {}, this.headers)), this.body);
    parent.append(this.controls, this.element, h("div", { class: "pager" }, this.summary, this.back, this.on));
    parent.append(this.notes);
    this.sayLeftOut();
    this.limit = this.batch;
    whenPublished(() => this.load());
    whenThemeChanges(() => this.onChange(this.rows));
  }

  sayLeftOut() {
    const { rows, total } = this.source;
    if (!(rows?.length < total)) return;
    this.parent.append(h("p", { class: "left-out" },
      `This file holds the first ${whole(rows.length)} of ${plural(total, this.noun)}, and leaves out `,
      `${whole(total - rows.length)}, which a search or a sort here cannot find. `,
      command("serve"), " gives this page with them all. ", this.remedy ?? []));
  }

  searchBox() {
    const label = `Search ${this.noun}s`, sides = this.columns.filter(({ field }) => ["if", "then"].includes(field));
    return h("label", { class: "search" },
      h("input", { type: "search", placeholder: label, "aria-label": label, oninput: this.typing("search") }),
      sides.length > 1 && h("select", { "aria-label": "Where to search", onchange: this.typing("search_in") },
        h("option", { value: "" }, "anywhere"),
        sides.map(({ label, field }) => h("option", { value: field }, `in “${label}”`))));
  }

  boundBox({ label, field, least }) {
    const bound = (text) => (text === "" ? null : Number((text / least).toPrecision(12)));
    const box = h("input", { type: "number", min: 0, step: "any", oninput: this.typing(`min_${field}`, bound) });
    return h("label", {}, `${label} ≥`, box, least === 100 && "%");
  }

  // Only a server can list the rules that are hidden by default.
  offerAll() {
    const box = h("input", { type: "checkbox", onchange: () => this.set({ all: box.checked || null }) });
    if (data.served) this.chosen.before(h("label", {}, box, "Hidden rules too"));
    return this;
  }

  typing(name, parse = (text) => text) {
    return ({ target }) => {
      this.question[name] = parse(target.value);
      this.parent.ariaBusy = true;
      clearTimeout(this.waiting);
      this.waiting = setTimeout(() => this.set({}), TYPING_MILLISECONDS);
    };
  }

  set(changes) {
    Object.assign(this.question, changes);
    Object.assign(this, { first: 0, limit: this.batch, only: null, opened: new Map() });
    this.label(this.question.holding);
    return this.load();
  }

  // Narrows the table to the rows with exactly this item or, given none, widens it again.
  choose(name) {
    if (this.parent.contains(document.activeElement)) this.summary.focus({ preventScroll: true });
    return this.set({ holding: name });
  }

  showOnly(row, label) {
    Object.assign(this, { only: row, first: 0 });
    this.label(label);
    this.draw();
    this.controls.scrollIntoView({ block: "nearest" });
  }

  label(text) {
    this.chosen.hidden = text == null;
    this.chosen.replaceChildren("Only ", named(text ?? ""), " ✕");
  }

  async load() {
    const asked = ++this.asked;
    this.parent.ariaBusy = true;
    const failure = ({ message }) => ({ rows: [], total: 0, notes: [sentence(message)], failed: true });
    const lacking = this.lacks(this.question);
    const { rows, total, notes, failed } = lacking
      ? failure({ message: lacking })
      : await this.source.ask(this.question, this.limit).catch(failure);
    if (asked !== this.asked) return; // a later question has overtaken this one
    const isSame = data.served && JSON.stringify(rows) === JSON.stringify(this.rows) && rows.length;
    Object.assign(this, { rows, total, failed, first: this.first < rows.length ? this.first : 0 });
    this.notes.textContent = visible(withFlags(notes.join(" ")));
    this.parent.ariaBusy = false;
    if (!isSame) this.opened.clear();
    this.draw();
    if (!isSame) this.onChange(rows);
  }

  async turn(first) {
    this.first = first;
    if (first + this.page > this.rows.length && this.rows.length < this.total) {
      this.limit = Math.min(2 * this.limit, MOST_ROWS);
      await this.load();
    } else this.draw();
    if (this.element.getBoundingClientRect().top < 0) this.element.scrollIntoView();
  }

  async toggle(row) {
    if (!this.opened.delete(ruleKey(row))) {
      this.opened.set(ruleKey(row), await this.source.under(row, this.question, MOST_ROWS));
    }
    this.draw();
  }

  draw() {
    const { first, page, question } = this, total = this.only ? 1 : this.total;
    const rows = this.only ? [this.only] : this.rows.slice(first, first + page);
    const isShown = ({ optional, field }) => !optional || rows.some((row) => row[field] != null);
    this.columns.forEach((column, place) => {
      this.headers[place].hidden = !isShown(column);
      this.headers[place].ariaSort = column.isNumber && column.field === question[this.sorts] ? "descending" : null;
    });
    const line = (row, style) =>
      h("tr", { class: style, onpointerenter: () => this.onPoint(row) }, this.columns.filter(isShown).map((column) =>
        h("td", { class: column.style, "data-label": column.label }, column.cell(row, this))));
    const under = (row) => (this.opened.get(ruleKey(row)) ?? []).map((member) => line(member, "folded"));
    keepingState(this.body, () => this.body.replaceChildren(...rows.flatMap((row) => [line(row), ...under(row)])));
    this.summary.value = total
      ? `${whole(first + 1)}–${whole(first + rows.length)} of ${plural(total, this.noun)}`
      : this.failed ? "" : `No ${this.noun} to show.`;
    const focused = document.activeElement;
    this.back.disabled = !first;
    this.on.disabled = first + page >= total;
    this.back.hidden = this.on.hidden = total <= page;
    if (focused.disabled) (focused === this.on ? this.back : this.on).focus({ preventScroll: true });
  }
}

// Rows are drawn afresh, but the keyboard keeps its place and an open proof stays open.
function keepingState(body, redraw) {
  const controls = () => [...body.querySelectorAll("button, summary")];
  const focused = controls().indexOf(document.activeElement);
  const open = new Set([...body.querySelectorAll("details[open]")].map(({ dataset }) => dataset.key));
  redraw();
  for (const details of body.querySelectorAll("details")) details.open = open.has(details.dataset.key);
  controls()[focused]?.focus({ preventScroll: true });
}

function numbers(label, field, format, more = {}) {
  return { label, field, isNumber: true, style: "number", cell: (row) => format(row[field], row), ...more };
}

function texts(label, field, style, more = {}) {
  return { label, field, cell: (row) => named(shown(row, field) ?? "", style), ...more };
}

function chip(name, style, onclick) {
  return h("button", { class: `item ${style}`, onclick }, named(name));
}

function itemLists(label, field, style = "", more = {}) {
  const cell = (row, table) => row[field].map((name) => chip(name, style, () => table.choose(name)));
  return { label, field, cell, ...more };
}
