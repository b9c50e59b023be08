"""The options of each call, with their types. None leaves one to the daemon's default.

A call takes `**options: Unpack[...]`, which type checkers and `spell_out` expand. It passes them on
as they came, which costs nothing, and leaves it to the daemon to refuse one that it lacks.
"""

import inspect
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict, TypeVar, Unpack, get_args, get_origin

_Class = TypeVar("_Class", bound=type)
_Field = str | int | Sequence[str | int]


def spell_out(cls: _Class) -> _Class:
    """Puts the options in the signatures of a class's methods, for `help` and completion."""
    for method in filter(inspect.isfunction, vars(cls).values()):
        if get_origin(options := method.__annotations__.get("options")) is Unpack:
            signature = inspect.signature(method)
            *own, _ = signature.parameters.values()
            named = [
                inspect.Parameter(
                    name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind
                )
                for name, kind in get_args(options)[0].__annotations__.items()
            ]
            vars(method)["__signature__"] = signature.replace(parameters=own + named)
    return cls


class Nothing(TypedDict, total=False):
    pass


class Id(TypedDict, total=False):
    id: str | None


class Plain(TypedDict, total=False):
    plain: bool | None


class Timeout(TypedDict, total=False):
    timeout: float | None


class Limit(TypedDict, total=False):
    limit: int | None


class Member(TypedDict, total=False):
    field: _Field | None


class Rows(Plain, total=False):
    fields: Sequence[_Field] | None


class Span(TypedDict, total=False):
    start: int | None
    stop: int | None


class Window(TypedDict, total=False):
    window: Sequence[int] | None
    edge: Literal["skip", "repeat", "zero"] | None


class Layout(TypedDict, total=False):
    shape: Any
    dtype: Any
    layout: Any


class Lasting(TypedDict, total=False):
    persist: bool | None
    temporary: bool | None
    attrs: Mapping[str, Any] | None
    exist_ok: bool | None
    ttl: float | None


class BufferSettings(Lasting, total=False):
    capacity: int | None
    max_rows: int | None
    episode: str | None
    new_priority: float | Literal["held"] | None
    on_full: Literal["evict", "wait", "refuse"] | None
    sample_after: int | None
    samples_per_insert: float | None
    sample_slack: float | None


class Create(BufferSettings, total=False):
    op: str | None


class OpenBuffer(Layout, BufferSettings, total=False):
    pass


class OpenAccumulator(Layout, Lasting, total=False):
    spec: Any


class Write(TypedDict, total=False):
    create: bool | Mapping[str, Any] | None


class Extend(Write, Timeout, total=False):
    attrs: Mapping[str, Any] | None
    priorities: Any
    position: bool | None
    paced: bool | None


class Values(Span, Rows, total=False):
    step: int | None
    repeats: Any
    view: int | None
    counted: bool | None


class Shape(Member, total=False):
    expect: Sequence[int | None] | None


class List(TypedDict, total=False):
    after: str | None


class Consume(Timeout, Id, Plain, total=False):
    min_rows: int | None


class BufferDrain(Consume, total=False):
    before: int | None


class Drain(Limit, BufferDrain, total=False):
    pass


class BufferClaim(Consume, Rows, total=False):
    lease: float | None


class Claim(Limit, BufferClaim, total=False):
    pass


class Pin(Id, total=False):
    view: int | None


class BufferGather(Rows, Window, Pin, total=False):
    absolute: bool | None


class Gather(BufferGather, total=False):
    mask: bool | None


class Sample(Rows, Window, Timeout, total=False):
    seed: int | None
    replace: bool | None
    prioritized: bool | None


class Priorities(Id, Plain, total=False):
    pass


class Elements(Member, Span, Plain, total=False):
    pass


class Statistic(Elements, total=False):
    skip_nan: bool | None


class BufferReduce(Statistic, total=False):
    q: Any


class Reduce(BufferReduce, total=False):
    axis: int | str | None


class BufferHistogram(Elements, total=False):
    range: Sequence[float] | None


class Histogram(BufferHistogram, total=False):
    bins: int | None
    counted: bool | None


class Follow(Limit, Rows, Id, total=False):
    on_gap: Literal["skip", "raise"] | None


class Tail(Timeout, Follow, total=False):
    pass


class Changes(Limit, Timeout, total=False):
    pattern: str | None
    runs: bool | None


class Fold(TypedDict, total=False):
    op: str | None
    weight: float | None


class Accumulate(Fold, Write, total=False):
    indices: Any


class Take(Timeout, Plain, total=False):
    count: int | None


class Collective(Timeout, total=False):
    round: int | None
    rank: int | None


class Exchange(Collective, Plain, total=False):
    pass


class Allreduce(Fold, Exchange, total=False):
    pass


class Metric(TypedDict, total=False):
    max_rows: int | None
    persist: bool | None


class _Origin(TypedDict, total=False):
    worker: int | None
    time: float | None


class Rewind(_Origin, total=False):
    until: float | None
    key: str | None


class Log(_Origin, Metric, total=False):
    step: int | None
    create: Mapping[str, Any] | None
    partial: bool | None


class LogRows(Metric, total=False):
    attrs: Mapping[str, Any] | None


class BufferSeries(Plain, total=False):
    x: Literal["step", "time"] | None
    start: float | None
    stop: float | None
    worker: int | None
    ends: bool | None


class Series(BufferSeries, total=False):
    points: int | None


class SetRun(TypedDict, total=False):
    exist_ok: bool | None
    status: str | None
    error: Mapping[str, Any] | None
    origin: Mapping[str, Any] | None
    resumes: Sequence[Mapping[str, Any]] | None


class Runs(List, total=False):
    where: str | None
    order: str | None
    columns: str | None


class Delete(TypedDict, total=False):
    until: float | None


class Stats(TypedDict, total=False):
    calls: bool | None


class Format(TypedDict, total=False):
    format: str | None


class Export(Format, total=False):
    attrs: str | Iterable[str] | None


class Import(Format, total=False):
    step_column: str | None
    delimiter: str | None
    decimal: str | None
    header_line: int | None
