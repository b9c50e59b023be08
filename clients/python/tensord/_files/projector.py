"""Embeddings, which TensorBoard keeps in files of their own beside a run's events."""

import io
import math
import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf import text_format
from tensorboard.plugins.projector.projector_config_pb2 import ProjectorConfig

from tensord import _displays, _pictures
from tensord._dropping import warn_once
from tensord._errors import InvalidError
from tensord._values import Defined

_CONFIG = "projector_config.pbtxt"


def listed(folder: Path, skipped: Counter[str]) -> list[Any]:
    if not (folder / _CONFIG).is_file():
        return []
    try:
        text = (folder / _CONFIG).read_text("utf-8")
        return list(text_format.Parse(text, ProjectorConfig(), allow_unknown_field=True).embeddings)
    except (text_format.ParseError, UnicodeDecodeError):
        skipped[f"malformed files named {_CONFIG}"] += 1
        return []


def read(folder: Path, info: Any, skipped: Counter[str]) -> tuple[str, int, float, Defined] | None:
    """Its tag, step, time and value."""
    if not info.tensor_path:
        skipped["embeddings that are in a checkpoint"] += 1
        return None
    try:
        path = _within(folder, info.tensor_path)
        vectors = np.loadtxt(path, np.float32, delimiter="\t", ndmin=2)
        header, labels = _labels(folder, info.metadata_path, len(vectors))
        images = _images(folder, info.sprite, len(vectors), skipped)
    except (OSError, ValueError):
        skipped["embeddings whose files are malformed, or not in the run's directory"] += 1
        return None
    named = re.fullmatch(r"(.*):(-?\d{1,18})", info.tensor_name, re.DOTALL)
    tag, step = (named[1], int(named[2])) if named else (info.tensor_name, 0)
    return tag, step, path.stat().st_mtime, _displays.embedding(vectors, header, labels, images)


def _within(folder: Path, name: str) -> Path:
    """Somebody else's log must not bring in this user's other files."""
    path = (folder / name).resolve()
    if not path.is_relative_to(folder.resolve()) or not path.is_file():
        raise InvalidError(f"{name!r} is no file in the run's directory")
    return path


def _labels(folder: Path, name: str, count: int) -> tuple[list[str], list[list[str]]]:
    if not name:
        return [], []
    text = _within(folder, name).read_bytes().decode(errors="replace")
    lines = re.split("\r?\n", text.removesuffix("\n").removesuffix("\r"))
    if len(lines) == count:
        return [], [[line] for line in lines]
    if len(lines) != count + 1:
        raise InvalidError(f"expected labels for {count} points, got {len(lines)} lines")
    header, *labels = (line.split("\t") for line in lines)
    return header, labels


def _images(folder: Path, sprite: Any, count: int, skipped: Counter[str]) -> list[bytes]:
    if not sprite.image_path:
        return []
    try:
        pillow = _pictures.pillow("a sprite")
    except ImportError:
        skipped["embeddings' images, which need Pillow"] += 1
        return []
    with pillow.Image.open(_within(folder, sprite.image_path)) as image:
        pixels = _pictures.from_pil(image)
    width, height = sprite.single_image_dim
    across = pixels.shape[1] // width if width else 0
    if not across or not height or math.ceil(count / across) * height > len(pixels):
        raise InvalidError(f"expected a sprite of {count} images")
    corners = ((index // across * height, index % across * width) for index in range(count))
    return [_pictures.to_png(pixels[y : y + height, x : x + width]) for y, x in corners]


def write(folder: Path, tag: str, step: int, value: dict[str, Any]) -> None:
    """Adds one to a run's directory."""
    if not len(value["vectors"]):
        return
    with (folder / _CONFIG).open("a", encoding="utf-8") as file:
        # The config only grows, so its length names each embedding's files.
        stem, config = f"embedding-{file.tell()}", ProjectorConfig()
        info = config.embeddings.add(tensor_name=f"{tag}:{step:05}", tensor_path=f"{stem}.tsv")
        _write_lines(folder / info.tensor_path, value["vectors"])
        if len(value["metadata"]):
            info.metadata_path = f"{stem}-labels.tsv"
            # TensorBoard takes the first line for a header just when there are several columns.
            header = [value["header"]] if len(value["header"]) > 1 else []
            _write_lines(folder / info.metadata_path, [*header, *value["metadata"]])
        if len(value["images"]):
            _write_sprite(folder / f"{stem}.png", value["images"], info.sprite)
        file.write(text_format.MessageToString(config))


def _write_lines(path: Path, rows: Any) -> None:
    with path.open("w", encoding="utf-8") as file:
        for row in rows:
            file.write("\t".join(re.sub("[\t\r\n]", " ", str(cell)) for cell in row) + "\n")


def _write_sprite(path: Path, files: Any, sprite: Any) -> None:
    try:
        pillow = _pictures.pillow("showing an embedding's images")
    except ImportError as error:
        warn_once(str(error))
        return
    images = [pillow.Image.open(io.BytesIO(data)).convert("RGB") for data in files]
    size, across = images[0].size, math.ceil(math.sqrt(len(images)))
    batch = np.stack([_pictures.from_pil(image.resize(size)) for image in images])
    path.write_bytes(_pictures.to_png(_pictures.grid(batch, across)))
    sprite.image_path = path.name
    sprite.single_image_dim.extend(size)
