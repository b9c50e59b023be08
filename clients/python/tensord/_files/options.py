"""What the caller says about a file."""

from dataclasses import dataclass, field

from tensord._errors import InvalidError


@dataclass
class Options:
    format: str
    step_column: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    header_line: int | None = None
    # Patterns of the attrs that an export has as columns.
    attrs: list[str] = field(default_factory=list)
    # Goes in front of the keys of a table's metrics.
    prefix: str = ""
    # Has the seconds since the sink's `file_time`.
    elapsed_column: str | None = None

    def __post_init__(self) -> None:
        if self.delimiter in ("tab", "\\t"):
            self.delimiter = "\t"
        if self.delimiter is not None and len(self.delimiter) != 1:
            raise InvalidError(f"a delimiter is one character or 'tab', got {self.delimiter!r}")
        if self.decimal not in (None, ".", ","):
            raise InvalidError(f"the decimal mark is '.' or ',', got {self.decimal!r}")
        if self.header_line is not None and self.header_line < 0:
            raise InvalidError(f"the header's line is 0 or more, got {self.header_line}")
        if self.attrs and self.format not in ("csv", "tsv", "jsonl", "parquet"):
            raise InvalidError("attrs are columns only in CSV, JSON lines and Parquet")
        for_csv = (self.delimiter, self.decimal, self.header_line)
        if self.format not in ("csv", "tsv") and for_csv != (None, None, None):
            raise InvalidError("a delimiter, a decimal mark and a header's line are only for CSV")
