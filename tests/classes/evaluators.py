"""Running an exported classifier on a data frame. Each function gives one field of the answer for each row."""

import sqlite3
from contextlib import closing

TYPES = {"i": "bigint", "f": "double precision", "b": "boolean", "M": "timestamp"}


def by_sqlite(expression, table, _):
    with closing(sqlite3.connect(":memory:")) as database:
        table.to_sql("t", database, index=False)
        return [value for (value,) in database.execute(f"SELECT {expression} FROM t ORDER BY rowid")]


def by_postgres(postgres, expression, table, field):
    quoted = ('"' + name.replace('"', '""') + '"' for name in table.columns)
    columns = (f"{name} {TYPES.get(type.kind, 'text')}" for name, type in zip(quoted, table.dtypes, strict=True))
    postgres.sql(f"DROP TABLE IF EXISTS t; CREATE TABLE t (place_in_t int, {', '.join(columns)})")
    postgres.sql(
        "COPY t FROM STDIN CSV", stdin=table.reset_index(drop=True).to_csv(header=False, lineterminator="\r\n")
    )
    rows = postgres.sql(f"SELECT {expression} FROM t ORDER BY place_in_t")
    return [value if field == "class" else float(value) for (value,) in rows]


def by_python(source, table, field):
    exec(source, module := {})
    return [module["predict"](row)[field] for row in table.to_dict("records")]


def by_pmml(document, table, field):
    from pypmml import Model

    model = Model.fromString(str(document))
    while field not in model.outputNames:  # a column of the table has the name
        field += "_"
    return model.predict(table)[field].tolist()
