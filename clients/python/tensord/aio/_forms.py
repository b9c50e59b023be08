"""The asynchronous form of each kind of member, with the plain one's signature and docstring."""

import asyncio
import functools
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator, Iterable
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from typing import Any, Concatenate, ParamSpec, TypeVar

from tensord.aio._driver import call, end

_Given = ParamSpec("_Given")
_Result = TypeVar("_Result")
_Opened = TypeVar("_Opened", bound=AbstractAsyncContextManager[Any])
_Method = Callable[Concatenate[Any, _Given], _Result]
_Later = Coroutine[Any, Any, _Result]

_ENDED = object()


def awaited(plain: _Method[_Given, _Result]) -> _Method[_Given, _Later[_Result]]:
    @functools.wraps(plain)
    async def method(self: Any, /, *arguments: Any, **keywords: Any) -> Any:
        return await call(plain, (self._plain, *arguments), keywords)

    return method


def in_thread(plain: _Method[_Given, _Result]) -> _Method[_Given, _Later[_Result]]:
    """For a call that works on files, or computes for long."""

    @functools.wraps(plain)
    async def method(self: Any, /, *arguments: Any, **keywords: Any) -> Any:
        return await asyncio.to_thread(plain, self._plain, *arguments, **keywords)

    return method


def giving(kind: type[_Result], plain: _Method[_Given, Any]) -> _Method[_Given, _Later[_Result]]:
    """For a call of the client that gives a handle."""

    @functools.wraps(plain)
    async def method(self: Any, /, *arguments: Any, **keywords: Any) -> Any:
        return wrap(self, await call(plain, (self._plain, *arguments), keywords))

    wrap: Callable[..., _Result] = kind
    return method


def fetched(plain: Any) -> Any:
    """For a property that asks the daemon."""
    return property(awaited(plain.fget), doc=plain.__doc__)


def known(plain: Any) -> Any:
    """For a property that does not."""
    return property(lambda self: plain.__get__(self._plain), doc=plain.__doc__)


def iterated(plain: _Method[_Given, Iterable[Any]]) -> _Method[_Given, AsyncGenerator[Any, None]]:
    @functools.wraps(plain)
    async def method(self: Any, /, *arguments: Any, **keywords: Any) -> AsyncGenerator[Any, None]:
        items = iter(await call(plain, (self._plain, *arguments), keywords))
        try:
            while (item := await call(next, (items, _ENDED), {})) is not _ENDED:
                yield item
        finally:
            if isinstance(items, Generator):
                await end(items.close)

    return method


class _Block:
    def __init__(self, plain: AbstractContextManager[Any]) -> None:
        self._plain = plain

    async def __aenter__(self) -> Any:
        return await call(self._plain.__enter__, (), {})

    async def __aexit__(self, *ending: object) -> None:
        await end(self._plain.__exit__, *ending)


def entered(
    plain: _Method[_Given, AbstractContextManager[Any]],
) -> _Method[_Given, AbstractAsyncContextManager[Any]]:
    """For a call that does nothing until its result is entered."""

    @functools.wraps(plain)
    def method(self: Any, /, *arguments: Any, **keywords: Any) -> _Block:
        return _Block(plain(self._plain, *arguments, **keywords))

    return method


class Opening(Coroutine[Any, Any, _Opened]):
    """A coroutine that `async with` takes too, in place of its result."""

    def __init__(self, opening: _Later[_Opened]) -> None:
        self._opening = opening

    def __await__(self) -> Generator[Any, None, _Opened]:
        return self._opening.__await__()

    def send(self, value: Any, /) -> Any:
        return self._opening.send(value)

    def throw(self, *error: Any) -> Any:
        return self._opening.throw(*error)

    def close(self) -> None:
        self._opening.close()

    async def __aenter__(self) -> _Opened:
        self._opened = await self._opening
        await self._opened.__aenter__()
        return self._opened

    async def __aexit__(self, *ending: Any) -> None:
        await self._opened.__aexit__(*ending)


def opening(function: Callable[_Given, _Later[_Opened]]) -> Callable[_Given, Opening[_Opened]]:
    @functools.wraps(function)
    def opener(*arguments: _Given.args, **keywords: _Given.kwargs) -> Opening[_Opened]:
        return Opening(function(*arguments, **keywords))

    return opener
