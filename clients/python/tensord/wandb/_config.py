"""`wandb.config` and `wandb.summary`: dicts whose changes are stored, with keys as attributes."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from tensord._settings import to_attrs


def read_settings(settings: Any) -> dict[str, Any]:
    """W&B also takes the path of a YAML file, where a setting may be `{desc, value}`."""
    if not isinstance(settings, str | Path):
        return {} if settings is None else to_attrs(settings)
    import yaml  # type: ignore[import-untyped, unused-ignore]  # its stubs are optional

    found = to_attrs(yaml.safe_load(Path(settings).read_text()) or {})
    found.pop("wandb_version", None)
    return {k: v.get("value", v) if isinstance(v, dict) else v for k, v in found.items()}


class _Stored(Mapping[str, Any]):
    _items: dict[str, Any]
    _store: Callable[[dict[str, Any]], object]

    def __init__(
        self,
        items: Mapping[str, Any] | None = None,
        store: Callable[[dict[str, Any]], object] = len,
    ) -> None:
        vars(self).update(_items=dict(items or {}), _store=store)

    def _change(self, changes: dict[str, Any]) -> None:
        self._items.update(changes)
        self._store(changes)

    def update(self, d: Any = None, allow_val_change: Any = None, **more: Any) -> None:
        self._change({**dict(d or {}), **more})

    def __getitem__(self, key: str) -> Any:
        return self._items[key]

    def __setitem__(self, key: str, value: Any) -> None:
        self.update({key: value})

    def __delitem__(self, key: str) -> None:
        del self._items[key]
        self._store({key: None})

    __setattr__ = __setitem__
    __delattr__ = __delitem__

    def __getattr__(self, key: str) -> Any:
        if key not in self:
            raise AttributeError(f"the {type(self).__name__.lower()} has no {key!r}")
        return self[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def as_dict(self) -> dict[str, Any]:
        """A copy, as a dict."""
        return dict(self)

    _as_dict = as_dict

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, in a checkpoint say, belongs to no run."""
        return type(self), (self.as_dict(),)

    def __repr__(self) -> str:
        return repr(self.as_dict())


class Config(_Stored):
    """A run's settings. Unlike W&B's, any may change without `allow_val_change`."""

    def update(self, d: Any = None, allow_val_change: Any = None, **more: Any) -> None:
        """Merges in a dict, Namespace or config, and the keywords."""
        self._change(read_settings(d) | to_attrs(more))

    def setdefaults(self, d: Any) -> None:
        """Sets those keys that are not set yet."""
        self.update({key: each for key, each in read_settings(d).items() if key not in self})

    def setdefault(self, key: str, default: Any = None) -> Any:
        """The key's value, which becomes `default` if it had none."""
        self.setdefaults({key: default})
        return self[key]

    def persist(self) -> None:
        """Stores the changes that were made inside a setting."""
        self.update(self._items)


class Summary(_Stored):
    """The newest value of each key, whether it was logged or set here."""

    def __getitem__(self, key: str) -> Any:
        """What was logged in a nested dict can be read as one."""
        if key in self._items:
            return self._items[key]
        start = f"{key}/"
        inner = {k.removeprefix(start): v for k, v in self._items.items() if k.startswith(start)}
        if not inner:
            raise KeyError(key)
        return Summary(inner, lambda changes: self.update({start + k: changes[k] for k in changes}))
