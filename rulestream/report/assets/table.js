// A table that sorts and filters row numbers, and draws only one page of them, so its size hardly matters.
//
// A column has a `label`, a `cell(row)`, and either `values` (numbers by row) or `text(row)`. It may have a `hint`.
// A column with `least`, the scale of what the user types, gets a box for a lower bound.
// `arrange` may thin or reorder the rows that pass the filters.

class Table {
  constructor(parent, { size, columns, noun, sortedBy, page = 12, ...hooks }) {
    const { rowStyle = () => null, onChange = () => {}, arrange = (rows) => rows } = hooks;
    Object.assign(this, { size, columns, noun, sortedBy, page, rowStyle, onChange, arrange, descending: true });
    this.tests = new Map();
    this.order = Uint32Array.from({ length: size }, (_, row) => row);
    this.texts = new Map();
    this.controls = h("div", { class: "controls" }, this.searchBox(), columns.map((column) => this.boundBox(column)));
    this.headers = columns.map((column) =>
      h("th", { class: this.style(column), scope: "col", title: column.hint },
        h("button", { onclick: () => this.sort(column) }, column.label)));
    this.body = h("tbody");
    this.summary = h("output");
    this.back = h("button", { onclick: () => this.turn(this.first - this.page) }, "Previous");
    this.on = h("button", { onclick: () => this.turn(this.first + this.page) }, "Next");
    this.pager = h("div", { class: "pager" }, this.summary, this.back, this.on);
    parent.append(this.controls, h("table", {}, h("thead", {}, h("tr", {}, this.headers)), this.body), this.pager);
    this.filter();
  }

  style(column) {
    return column.style ?? (column.values ? "number" : null);
  }

  searchBox() {
    const searchable = this.columns.filter((column) => column.text);
    const update = () => this.search(this.box.value);
    this.box = h("input", { type: "search", placeholder: `Search ${this.noun}s`, oninput: update });
    this.scope = h("select", { "aria-label": "Where to search", hidden: searchable.length < 2, onchange: update },
      h("option", { value: "" }, "anywhere"),
      searchable.map(({ label }) => h("option", { value: label }, `in “${label}”`)));
    this.box.ariaLabel = this.box.placeholder;
    return h("label", { class: "search" }, this.box, this.scope);
  }

  boundBox({ label, values, least }) {
    const oninput = ({ target }) => {
      const bound = target.value / least - 1e-7; // the values have seven digits
      this.require(label, target.value && ((row) => values[row] >= bound));
    };
    const box = h("input", { type: "number", min: 0, step: "any", oninput });
    return least ? h("label", {}, `${label} ≥`, box, least === 100 && "%") : null;
  }

  // Every word must occur, and one with a minus before it must not. Quotes keep words together.
  search(query) {
    this.box.value = query;
    const columns = this.columns.filter(({ text, label }) => text && ["", label].includes(this.scope.value));
    const texts = columns.map((column) => this.lowered(column));
    const terms = [...query.toLowerCase().normalize().matchAll(/(-(?=[^\s\d]))?(?:"([^"]+)"?|(\S+))/g)].map(
      ([, minus, phrase, word]) => ({ wanted: !minus, part: phrase ?? word }));
    this.require("search", terms.length && ((row) =>
      terms.every(({ wanted, part }) => wanted === texts.some((column) => column[row].includes(part)))));
  }

  lowered(column) {
    if (!this.texts.has(column)) {
      this.texts.set(column, Array.from({ length: this.size }, (_, row) => column.text(row).toLowerCase()));
    }
    return this.texts.get(column);
  }

  require(name, test) {
    if (test) this.tests.set(name, test);
    else this.tests.delete(name);
    this.filter();
  }

  sort(column) {
    this.descending = this.sortedBy === column.label ? !this.descending : Boolean(column.values);
    this.sortedBy = column.label;
    this.reorder();
  }

  reorder() {
    const column = this.columns.find(({ label }) => label === this.sortedBy);
    const keys = column.values ?? this.lowered(column), sign = this.descending ? -1 : 1;
    this.order.sort((a, b) => (keys[a] < keys[b] ? -sign : keys[a] > keys[b] ? sign : a - b));
    this.filter();
  }

  filter(first = 0) {
    this.rows = this.order;
    for (const test of this.tests.values()) this.rows = this.rows.filter(test);
    this.rows = this.arrange(this.rows);
    this.columns.forEach(({ label }, place) => {
      this.headers[place].ariaSort = label !== this.sortedBy ? null : this.descending ? "descending" : "ascending";
    });
    this.turn(first);
    clearTimeout(this.waiting); // charts follow once the typing pauses
    this.waiting = setTimeout(() => this.onChange(this.rows), this.waiting ? 200 : 0);
  }

  turn(first) {
    const rows = [...this.rows.subarray(first, first + this.page)], found = this.rows.length;
    this.first = first;
    this.body.replaceChildren(...rows.map((row) =>
      h("tr", { class: this.rowStyle(row) }, this.columns.map((column) =>
        h("td", { class: this.style(column), "data-label": column.label }, column.cell(row))))));
    this.summary.value = found
      ? `${whole(first + 1)}–${whole(first + rows.length)} of ${plural(found, this.noun)}`
      : `No ${this.noun} matches.`;
    this.back.disabled = !first;
    this.on.disabled = first + this.page >= found;
    this.back.hidden = this.on.hidden = found <= this.page;
  }
}

function numbers(label, values, format, more = {}) {
  return { label, values, cell: (row) => format(values[row]), ...more };
}

function itemLists(label, namesOf, style) {
  return { label, text: (row) => namesOf(row).join("\n"), cell: (row) => items(namesOf(row), style) };
}
