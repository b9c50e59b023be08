"""TensorBoard's writer, on a run."""

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tensord import _displays, _pictures
from tensord._dropping import warn_once
from tensord._errors import InvalidError, ShapeError
from tensord._media import Audio, Video
from tensord._settings import to_text
from tensord._summary_base import WriterBase
from tensord._tags import SCALAR, TEXT
from tensord._values import Defined, as_array

_DEFAULT_BINS = 30
_MOST_THRESHOLDS = 127
_LAYOUTS = "layouts of custom scalars are not kept"


class SummaryWriter(WriterBase):
    """Stands in for PyTorch's `SummaryWriter`, and takes tensorboardX's keywords too.

    `log_dir` names the run, and `purge_step` rewinds it. It waits out a daemon's restart, and then
    warns of what it cannot log, unless `on_error` is "raise".
    """

    def add_scalar(
        self,
        tag: str,
        scalar_value: Any,
        global_step: Any = None,
        walltime: float | None = None,
        new_style: bool = False,
        double_precision: bool = False,
        *,
        display_name: str = "",
        summary_description: str = "",
    ) -> None:
        """Logs one number."""
        if type(scalar_value) is not float:
            scalar_value = _scalar(tag, scalar_value)
        key = self._scalar_keys.get(tag)
        if key and type(global_step) is int and self._run is not None:
            self._run.log({key: scalar_value}, global_step, time=walltime)
        else:
            self._log({self._scalar_key(tag): scalar_value}, global_step, walltime)

    def add_scalars(
        self,
        main_tag: str,
        tag_scalar_dict: Mapping[str, Any],
        global_step: Any = None,
        walltime: float | None = None,
    ) -> None:
        """Logs each number under `main_tag/tag`, for the dashboard to draw on one chart."""
        numbers = {f"{main_tag}/{tag}": _scalar(tag, each) for tag, each in tag_scalar_dict.items()}
        definition = {"spec": SCALAR, "attrs": {"chart": to_text(main_tag)}}
        scalars = {}
        for tag, number in numbers.items():
            value = number if tag in self._scalar_keys else Defined(number, definition)
            scalars[self._scalar_key(tag)] = value
        self._log(scalars, global_step, walltime)

    def add_hparams(
        self,
        hparam_dict: Mapping[str, Any],
        metric_dict: Mapping[str, Any],
        hparam_domain_discrete: Mapping[str, Any] | None = None,
        run_name: str | None = None,
        global_step: Any = None,
        *,
        name: str | None = None,
    ) -> None:
        """Sets attrs and logs metrics in this run, or in `log_dir/run_name`.

        A call that would change one of this run's settings starts `log_dir/hparams-N` instead.
        """
        third: object = hparam_domain_discrete  # where tensorboardX has the name
        name = run_name or name or (third if isinstance(third, str) else None)
        scores = {tag: _scalar(tag, value) for tag, value in metric_dict.items()}
        self._add_trial(hparam_dict, scores, name, global_step)

    def add_text(
        self, tag: str, text_string: str, global_step: Any = None, walltime: float | None = None
    ) -> None:
        """Logs a piece of text."""
        self._log({self._key(tag, TEXT): text_string}, global_step, walltime)

    def add_tensor(
        self, tag: str, tensor: Any, global_step: Any = None, walltime: float | None = None
    ) -> None:
        """Logs an array as it is."""
        array = as_array(tensor)
        if array.ndim == 0 and array.dtype.kind in "biuf":
            self.add_scalar(tag, array, global_step, walltime)
        else:
            self._add(tag, _displays.tensor(array), global_step, walltime)

    def add_histogram(
        self,
        tag: str,
        values: Any,
        global_step: Any = None,
        bins: Any = "tensorflow",
        walltime: float | None = None,
        max_bins: int | None = None,
    ) -> None:
        """`bins` is as in `numpy.histogram`. Values that are not finite are left out."""
        if isinstance(bins, str) and bins == "tensorflow":
            bins = _DEFAULT_BINS
        counts, edges = _displays.count_in_bins(values, bins)
        if max_bins is not None and len(counts) > max_bins:
            counts, edges = _displays.count_in_bins(values, max_bins)
        self._add(tag, _displays.histogram(counts, edges), global_step, walltime)

    def add_histogram_raw(
        self,
        tag: str,
        min: Any,
        max: Any,
        num: Any,
        sum: Any,
        sum_squares: Any,
        bucket_limits: Any,
        bucket_counts: Any,
        global_step: Any = None,
        walltime: float | None = None,
    ) -> None:
        """Each limit is its bucket's right edge, and the first bucket starts at `min`."""
        limits = as_array(bucket_limits).astype(np.float64)
        if len(limits) != len(bucket_counts):
            raise ShapeError(
                f"expected a limit for each of {len(bucket_counts)} buckets, got {len(limits)}"
            )
        edges = np.append(limits[:1].min(initial=float(min)), limits)
        self._add(tag, _displays.histogram(bucket_counts, edges), global_step, walltime)

    def add_image(
        self,
        tag: str,
        img_tensor: Any,
        global_step: Any = None,
        walltime: float | None = None,
        dataformats: str = "CHW",
    ) -> None:
        """`uint8` runs from 0 to 255, and any other dtype from 0 to 1."""
        batch = _batch(img_tensor, dataformats)
        self._add_pixels(tag, _pictures.grid(batch, len(batch)), global_step, walltime)

    def add_images(
        self,
        tag: str,
        img_tensor: Any,
        global_step: Any = None,
        walltime: float | None = None,
        dataformats: str = "NCHW",
    ) -> None:
        """A batch or a list, as one image with eight in each row."""
        if isinstance(img_tensor, list):
            img_tensor = np.stack([as_array(image) for image in img_tensor])
            dataformats = "N" + dataformats.upper().removeprefix("N")
        pixels = _pictures.grid(_batch(img_tensor, dataformats))
        self._add_pixels(tag, pixels, global_step, walltime)

    def add_image_with_boxes(
        self,
        tag: str,
        img_tensor: Any,
        box_tensor: Any,
        global_step: Any = None,
        walltime: float | None = None,
        rescale: float = 1,
        dataformats: str = "CHW",
        labels: Any = None,
    ) -> None:
        """Each box is its left, top, right and bottom, in pixels."""
        pixels, boxes = _pictures.grid(_batch(img_tensor, dataformats)), as_array(box_tensor)
        if boxes.size and (boxes.ndim != 2 or boxes.shape[1] < 4):
            raise ShapeError(f"expected boxes of the shape (N, 4), got {boxes.shape}")
        labels = [labels] if isinstance(labels, str) else labels
        labels = labels if labels is not None and len(labels) == len(boxes) else None
        drawn = _if_installed(lambda: _pictures.with_boxes(pixels, boxes, labels, rescale))
        self._add_pixels(tag, pixels if drawn is None else drawn, global_step, walltime)

    def add_figure(
        self,
        tag: str,
        figure: Any,
        global_step: Any = None,
        close: bool = True,
        walltime: float | None = None,
    ) -> None:
        """A Matplotlib figure, or a list of them."""
        figures = figure if isinstance(figure, list) else [figure]
        batch = np.stack([_pictures.from_figure(each) for each in figures])
        if close and (pyplot := sys.modules.get("matplotlib.pyplot")):
            for each in figures:
                pyplot.close(each)
        self._add_pixels(tag, _pictures.grid(batch), global_step, walltime)

    def _add_pixels(
        self, tag: str, pixels: _pictures.Pixels, step: Any, walltime: float | None
    ) -> None:
        self._add(tag, _displays.image(_pictures.to_png(pixels)), step, walltime)

    def add_video(
        self,
        tag: str,
        vid_tensor: Any,
        global_step: Any = None,
        fps: float = 4,
        walltime: float | None = None,
        dataformats: str = "NTCHW",
    ) -> None:
        """Stores a GIF, in which the batch plays side by side."""
        videos = _pictures.arrange(as_array(vid_tensor), dataformats, "NTHWC")
        if gif := _if_installed(lambda: _pictures.to_gif(videos, fps)):
            self._add(tag, Video(gif)._alone(), global_step, walltime)

    def add_audio(
        self,
        tag: str,
        snd_tensor: Any,
        global_step: Any = None,
        sample_rate: int = 44100,
        walltime: float | None = None,
    ) -> None:
        """Samples run from -1 to 1."""
        sound = Audio(as_array(snd_tensor).astype(np.float64), sample_rate)
        self._add(tag, sound._alone(), global_step, walltime)

    def add_embedding(
        self,
        mat: Any,
        metadata: Any = None,
        label_img: Any = None,
        global_step: Any = None,
        tag: str = "default",
        metadata_header: Sequence[str] | None = None,
    ) -> None:
        """Logs a vector for each point, with its labels."""
        vectors = as_array(mat)
        if vectors.ndim != 2:
            raise ShapeError(f"expected a vector for each point, got the shape {vectors.shape}")
        for name, given in ("metadata", metadata), ("label_img", label_img):
            if given is not None and len(given) != len(vectors):
                raise ShapeError(f"expected {name} for {len(vectors)} points, got {len(given)}")
        header = [str(name) for name in metadata_header or ()]
        points = () if metadata is None else metadata
        labels = [[_label(cell) for cell in (point if header else [point])] for point in points]
        images = [] if label_img is None else list(map(_pictures.to_png, _batch(label_img, "NCHW")))
        self._add(tag, _displays.embedding(vectors, header, labels, images), global_step, None)

    def add_pr_curve(
        self,
        tag: str,
        labels: Any,
        predictions: Any,
        global_step: Any = None,
        num_thresholds: int = 127,
        weights: Any = None,
        walltime: float | None = None,
    ) -> None:
        """The thresholds are evenly spaced from 0 to 1, and there are at most 127."""
        count = min(num_thresholds, _MOST_THRESHOLDS)
        if count < 1:
            raise InvalidError(f"expected at least one threshold, got {num_thresholds}")
        curve = _displays.count_by_threshold(labels, predictions, weights, count)
        self.add_pr_curve_raw(tag, *curve, global_step, walltime=walltime)

    def add_pr_curve_raw(
        self,
        tag: str,
        true_positive_counts: Any,
        false_positive_counts: Any,
        true_negative_counts: Any,
        false_negative_counts: Any,
        precision: Any,
        recall: Any,
        global_step: Any = None,
        num_thresholds: int = 127,
        weights: Any = None,
        walltime: float | None = None,
    ) -> None:
        """Logs a curve of precision and recall that is worked out already."""
        positives = true_positive_counts, false_positive_counts
        negatives = true_negative_counts, false_negative_counts
        curve = _displays.pr_curve([*positives, *negatives, precision, recall])
        self._add(tag, curve, global_step, walltime)

    def _add_any(self, tag: str, value: Any, step: Any, walltime: float | None) -> None:
        if isinstance(value, Defined):
            self._add(tag, value, step, walltime)
        elif isinstance(value, str):
            self.add_text(tag, value, step, walltime)
        else:
            self.add_scalar(tag, value, step, walltime)

    def add_graph(
        self,
        model: Any,
        input_to_model: Any = None,
        verbose: bool = False,
        use_strict_trace: bool = True,
    ) -> None:
        """Warns once, since graphs are not kept."""
        warn_once("graphs are not kept")

    def add_onnx_graph(self, prototxt: Any = None, *, onnx_model_file: Any = None) -> None:
        """Warns once, since graphs are not kept."""
        warn_once("graphs are not kept")

    def add_mesh(
        self,
        tag: str,
        vertices: Any,
        colors: Any = None,
        faces: Any = None,
        config_dict: Any = None,
        global_step: Any = None,
        walltime: float | None = None,
    ) -> None:
        """Warns once, since meshes are not kept."""
        warn_once("meshes are not kept")

    def add_custom_scalars(self, layout: Any) -> None:
        """Warns once, since layouts are not kept."""
        warn_once(_LAYOUTS)

    def add_custom_scalars_multilinechart(
        self, tags: Any, category: str = "default", title: str = "untitled"
    ) -> None:
        """Warns once, since layouts are not kept."""
        warn_once(_LAYOUTS)

    def add_custom_scalars_marginchart(
        self, tags: Any, category: str = "default", title: str = "untitled"
    ) -> None:
        """Warns once, since layouts are not kept."""
        warn_once(_LAYOUTS)


def _scalar(tag: str, value: Any) -> float:
    if isinstance(value, float | int):
        return value
    array = as_array(value)
    try:
        return float(array.item())
    except (TypeError, ValueError):
        raise ShapeError(
            f"{tag!r}: expected one number, got {array.dtype} of shape {array.shape}"
        ) from None


def _batch(images: Any, axes: str) -> _pictures.Pixels:
    return _pictures.arrange(as_array(images), axes, "NHWC")


def _label(cell: Any) -> str:
    return str(cell.tolist() if hasattr(cell, "tolist") else cell)


def _if_installed(make: Callable[[], Any]) -> Any:
    try:
        return make()
    except ImportError as error:
        warn_once(str(error))
        return None
