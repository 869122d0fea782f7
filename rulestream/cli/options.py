"""The arguments and options that several commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Group, Parameter, validators

if TYPE_CHECKING:
    from rulestream.models.inputs import Files

OUTPUT = Group("Output", sort_key=9)

ModelPath = Annotated[Path, Parameter(help="The model's file.")]
Count = Annotated[int, Parameter(validator=validators.Number(gte=0, lte=10**12))]
FilePaths = Annotated[
    str, Parameter(help="Text, RDF, Excel (book.xlsx#Sheet), or Parquet files or folders; - is standard input.")
]
ConfigFile = Annotated[Path | None, Parameter(help="A TOML file with any of these options.")]
Scheduler = Annotated[str | None, Parameter(help="Share the work out through the Dask scheduler at this address.")]
Discard = Annotated[bool, Parameter(help="Allow a narrower window, which discards records.")]


@Parameter(name="*", group=OUTPUT)
@dataclass(frozen=True, kw_only=True)
class Listing:
    output: Literal["table", "csv", "jsonl"] = "table"
    """How to write the results."""
    limit: Count | None = None
    """The most results to show; 0 is no limit. A table shows 20, the others all."""

    @property
    def most(self) -> int | None:
        """The number of rows to show, or None for all."""
        return (20 if self.output == "table" else None) if self.limit is None else self.limit or None


@Parameter(name="*", group=Group("Files", sort_key=8))
@dataclass(frozen=True, kw_only=True)
class FileOptions:
    encoding: str = "utf-8"
    """The files' text encoding."""
    delimiter: str | None = None
    """The character between cells, 'tab' or 'space', where the one found in the file is wrong."""
    skip: Count | None = None
    """The lines at the top of each file to pass over, such as a title. 0 says that there are none."""
    columns: str | None = None
    """The names of the columns of files that have no header, as in subject,object,predicate."""

    def files(self, *paths: str) -> "Files":
        from rulestream.models.inputs import Files  # loads pydantic

        return Files(paths, self.encoding, self.delimiter, self.skip, self.columns)


TABLE = Listing()
UTF8 = FileOptions()
