"""How a buffer hands its rows to other libraries."""

from typing import Any

from tensord import _dlpack, _frames
from tensord._errors import DTypeError
from tensord._extras import need
from tensord._handle import Handle


class Exchange(Handle):
    """The part of a `Buffer` that speaks Arrow, pandas and DLPack."""

    def __arrow_c_schema__(self) -> object:
        """The columns of its stream."""
        streams = need("tensord._query.streams", "arrow")
        return streams.schema_of(self.info["spec"]).__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """The rows held now, in batches, for DuckDB, Polars, pyarrow and whatever speaks Arrow."""
        reader = need("tensord._query.streams", "arrow").read_buffer(self._client, self._name)
        return reader.__arrow_c_stream__(requested_schema)

    def to_pandas(self) -> Any:
        """A DataFrame with a column for each member, or for a plain array the column `value`."""
        return _frames.from_rows(self._client.values(self._name))

    def __dlpack__(self, **options: Any) -> object:
        """Every row, as one array. The options are DLPack's."""
        if (array := self.__array__()).dtype == object:
            raise DTypeError(f"{self._name!r} holds text, and DLPack holds only numbers")
        return _dlpack.lend(array, options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _dlpack.HOST
