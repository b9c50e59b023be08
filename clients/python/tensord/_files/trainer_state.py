"""Hugging Face's trainer_state.json, whose rows are its `log_history`."""

import json
from pathlib import Path

from tensord._errors import InvalidError
from tensord._files import objects
from tensord._files.options import Options
from tensord._files.sink import Sink


def read(path: Path, sink: Sink, options: Options) -> None:
    state = _parse(path.read_text(encoding="utf-8-sig"))
    if not isinstance(state, dict) or not isinstance(state.get("log_history"), list):
        raise InvalidError(
            "expected a trainer_state.json, with a list log_history; "
            f"for other JSON, {objects.ONE_A_LINE}, and use --format jsonl"
        )
    if sink.name is None:
        sink.run = sink.base
        facts = {key: value for key, value in state.items() if isinstance(value, int | float | str)}
        sink.run_attrs(sink.run, facts)
    rows = list(enumerate(state["log_history"], 1))
    objects.load(lambda: iter([rows]), "log_history entry", sink, options)


def _parse(text: str) -> object:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        found = text[error.pos : error.pos + 40].partition("\n")[0]
        raise InvalidError(
            f"line {error.lineno}, column {error.colno}: expected JSON as in trainer_state.json, "
            f"got {repr(found) if found else 'its end'} ({error.msg}); "
            "for a value on each line, use --format jsonl"
        ) from None
