import pytest

import tensord


@pytest.fixture
def plain():
    """A result as nested lists, in which NaN equals NaN."""

    def convert(value):
        if isinstance(value, dict):
            return {name: convert(part) for name, part in value.items()}
        if isinstance(value, tuple | list):
            return type(value)(map(convert, value))
        if isinstance(value, tensord.Ragged):
            return convert(value.to_list())
        if hasattr(value, "tolist"):
            return convert(value.tolist())
        return "NaN" if value != value else value

    return convert
