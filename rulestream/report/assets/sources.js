// Where a table's rows come from: the API if the page is served, and otherwise the rows that the file holds.
//
// A question has the API's parameters. An answer has the first `rows`, their `total` and the command's `notes`.

const POLL_MILLISECONDS = 2000, REST_PER_WORK = 4;

async function request(route, question = {}) {
  const url = new URL(`api/${route}`, location.origin + location.pathname); // fetch refuses a URL with a password
  for (const [name, values] of Object.entries(question)) {
    for (const value of [values].flat()) if (value != null && value !== "") url.searchParams.append(name, value);
  }
  const response = await fetch(url).catch(() => Promise.reject(new Error("the server cannot be reached")));
  const body = await response.json().catch(() => Promise.reject(new Error(`the server answered ${response.status}`)));
  if (!response.ok) throw new Error(body.detail);
  return { body, headers: response.headers };
}

class ApiSource {
  constructor(route, fixed) {
    Object.assign(this, { route, fixed });
  }

  async ask(question, limit) {
    const { body, headers } = await request(this.route, { ...this.fixed, ...question, limit });
    return { rows: body, total: Number(headers.get("X-Total-Count")), notes: JSON.parse(headers.get("X-Notes")) };
  }

  async under(row, question, limit) {
    const { rows } = await this.ask({ ...question, open: [...row.if, ...row.then] }, limit);
    const own = rows.find((other) => ruleKey(other) === ruleKey(row));
    return rows.filter((other) => other !== own && other.under === own?.under);
  }
}

class FileSource {
  constructor({ columns = {}, ...about }) {
    Object.assign(this, { options: {}, ties: [] }, about, { rows: rowsOf(columns) });
  }

  async ask(question) {
    if (this.problem) throw new Error(this.problem);
    const notes = [...this.notes], sort = question.sort ?? question.order;
    let rows = this.rows.filter(searchTest(question));
    for (const [name, least] of Object.entries(question).filter(([name]) => name.startsWith("min_"))) {
      if (least == null) continue;
      rows = rows.filter((row) => numeric(row[name.slice(4)]) >= least);
      if (least < this.options[name]) {
        notes.unshift(`This file has nothing below \`${name}=${this.options[name]}\`; the served page has.`);
      }
    }
    if (data.entity && question.entity && question.entity !== data.entity) {
      notes.unshift(`This file has only the facts about "${data.entity}".`);
    }
    if (rows[0]?.bundle != null) rows = folded(rows);
    for (const field of sort ? [sort, ...this.ties].reverse() : []) {
      rows.sort((a, b) => numeric(b[field]) - numeric(a[field]) || 0);
    }
    return { rows, total: rows.length, notes };
  }

  async under(row, { sort }) {
    return row.members.toSorted((a, b) => b[sort] - a[sort]);
  }
}

// As in the command, the filters come first, and a bundle's row is the strongest of its rules that passes them.
function folded(rows) {
  const bundles = [...Map.groupBy(rows, (row) => row.bundle).values()];
  return bundles.map(([lead, ...members]) => ({ ...lead, similar: members.length, members }));
}

// The same search as in models/searching.py.
function searchTest({ search = "", search_in: field, holding, entity }) {
  const plainly = (text) => text.normalize().toLowerCase().replace(/\s+/g, " ");
  const terms = [...plainly(search).matchAll(/(-(?=[^\s\d]))?(?:"([^"]+)"?|(\S+))/g)];
  const names = (row, fields) => fields.flatMap((name) => [row[name] ?? [], row[`${name}_label`] ?? []].flat());
  const isEntity = (name) => name != null && plainly(name) === plainly(entity.trim());
  return (row) =>
    terms.every(([, minus, phrase, word]) =>
      !minus === names(row, field ? [field] : data.searched).some((name) => plainly(name).includes(phrase ?? word)))
    && (holding == null || names(row, data.searched).includes(holding))
    && (!entity || [row.subject, row.object, row.subject_label, row.object_label].some(isEntity));
}

// Whenever the model has published again, the figures and the tables are asked for again.
async function followServer() {
  const state = document.body.appendChild(h("p", { id: "connection", role: "status" }));
  for (let last = data.publication, rest = POLL_MILLISECONDS; ;) {
    await new Promise((wake) => setTimeout(wake, rest));
    const start = performance.now();
    try {
      const { body: figures } = document.hidden ? { body: data } : await request("report");
      Object.assign(data, figures);
      if (state.textContent || figures.publication !== last) await refresh();
      state.textContent = "";
      last = figures.publication;
    } catch (error) {
      state.textContent = `This page is out of date: ${visible(error.message)}. It keeps trying.`;
    }
    rest = Math.max(POLL_MILLISECONDS, REST_PER_WORK * (performance.now() - start));
  }
}

if (data.served) followServer();
