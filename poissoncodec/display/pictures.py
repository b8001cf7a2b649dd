"""Draws scenes with matplotlib: previews, contact sheets and estimates."""

import io
import math
from collections.abc import Sequence

import numpy as np

from poissoncodec.display import scenes
from poissoncodec.display.scenes import MOST_ASPECT, Scene
from poissoncodec.errors import PmdlError

try:
    from matplotlib.axes import Axes
    from matplotlib.collections import PolyCollection
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch

    from poissoncodec.display.panels import SHADES, draw_row
except ModuleNotFoundError as error:
    raise PmdlError("pictures need matplotlib; install it with: pip install matplotlib") from error

ESTIMATE = "#d9480f"
# More outlines than this would hide the estimate that they lie on.
MOST_OUTLINES = 20_000
DPI, NOTEBOOK_DPI = 150, 80


class Picture(Figure):
    """A figure that shows in a notebook without pyplot, which would keep it alive."""

    def _repr_png_(self) -> bytes:
        self.savefig(png := io.BytesIO(), format="png", dpi=NOTEBOOK_DPI)
        return png.getvalue()


def field(
    scene: Scene, panels: list[tuple[int, ...]], title: list[str], boxes: np.ndarray | None = None
) -> Figure:
    """One field, with the edges of `boxes` on its images."""
    figure = _figure(title, sum(_size(scene, axes)[0] for axes in panels) + 1, _size(scene, panels[0])[1] + 1)
    for plot, axes in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        draw_row([plot], [scene], axes, mean=len(axes) == 2 and axes != panels[0])
        if boxes is not None and len(axes) == 2:
            plot.set_title("estimate" + _outline(plot, boxes[:, :, axes]))
    return _with_legend(figure)


def sheet(stages: dict[str, Scene], axes: tuple[int, ...], title: list[str]) -> Figure:
    """One field at several stages, on one scale."""
    columns = min(len(stages), 3 if len(axes) == 2 else 2)
    rows = -(-len(stages) // columns)
    width, height = _size(next(iter(stages.values())), axes)
    figure = _figure(title, 0.55 * width * columns + 1.4, (0.55 * height + 0.45) * rows + 0.7)
    plots = [figure.add_subplot(rows, columns, n + 1) for n in range(len(stages))]
    draw_row(plots, list(stages.values()), axes)
    for plot, caption in zip(plots, stages, strict=True):
        plot.label_outer()
        plot.set_title(caption, size="medium")
    return _with_legend(figure)


def parse(
    counts: Scene, estimate: Scene, boxes: np.ndarray | None, panels: list[tuple[int, ...]], title: list[str]
) -> Figure:
    """The counts beside the estimate. `boxes` holds each region's start and stop: (regions, 2, axes)."""
    width = (1.8 if len(panels[0]) == 2 else 1.2) * _size(counts, panels[0])[0] + 1.4 + estimate.exposed
    heights = [_size(counts, axes)[1] if len(axes) == 2 else 4.0 - row for row, axes in enumerate(panels)]
    figure = _figure(title, width, sum(heights) + 0.9)
    grid = figure.add_gridspec(len(panels), 2, height_ratios=heights)
    for row, axes in enumerate(panels):
        if len(axes) == 1:
            _overlay(figure.add_subplot(grid[row, :]), counts, estimate, boxes, axes)
            continue
        left, right = figure.add_subplot(grid[row, 0]), figure.add_subplot(grid[row, 1])
        if estimate.exposed:
            draw_row([left], [counts], axes, mean=row > 0)
            draw_row([right], [estimate], axes, mean=row > 0)
        else:
            draw_row([left, right], [counts, estimate], axes, mean=row > 0)
        left.set_title("counts")
        right.set(title="estimate" + ("" if boxes is None else _outline(right, boxes[:, :, axes])), ylabel="")
    return _with_legend(figure)


def _overlay(
    plot: Axes, counts: Scene, estimate: Scene, boxes: np.ndarray | None, axes: tuple[int, ...]
) -> None:
    """A series of counts under its estimate, which has an axis of its own if it is in other units."""
    draw_row([plot], [counts], axes, "#9db2d9")
    if estimate.exposed:
        plot = plot.twinx()
        draw_row([plot], [estimate._replace(marked=None, saturated=None)], axes, ESTIMATE)
        plot.yaxis.label.set_color(ESTIMATE)
        plot.patches[0].set(label="estimate", linewidth=1.4)
    else:
        values, (edges,) = scenes.counts(estimate, axes)
        plot.stairs(values, edges, baseline=None, color=ESTIMATE, linewidth=1.4, label="estimate")
    if boxes is not None:
        cuts = np.unique(boxes[:, 0, axes[0]])[1:]
        plot.plot(cuts, np.full(cuts.size, 0.985), "|k", transform=plot.get_xaxis_transform(), label="edges")
    plot.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, borderaxespad=0)


def _figure(title: list[str], width: float, height: float) -> Figure:
    figure = Picture((max(width, 7.0), height), layout="compressed")
    figure.suptitle("\n".join(title), parse_math=False, size="medium")
    return figure


def _size(scene: Scene, axes: Sequence[int]) -> tuple[float, float]:
    """A panel's width and height in inches."""
    if len(axes) == 1:
        return 7.5, 3.8
    aspect = scene.shape[axes[0]] / scene.shape[axes[1]]
    if not 1 / MOST_ASPECT <= aspect <= MOST_ASPECT:
        aspect = 0.5 if aspect < 1 else 1.5
    return 6 / math.sqrt(aspect), 6 * math.sqrt(aspect)


def _outline(plot: Axes, boxes: np.ndarray) -> str:
    """Draw the regions' edges as the panel sees them, and return words for its title."""
    boxes = np.unique(boxes, axis=0)
    if len(boxes) > MOST_OUTLINES:
        return " (too many edges to draw)"
    corners = np.stack([boxes[:, [0, 1, 1, 0], 1], boxes[:, [0, 0, 1, 1], 0]], axis=-1)
    width = float(np.clip(8 / math.sqrt(len(boxes)), 0.1, 0.7))
    plot.add_collection(PolyCollection(list(corners), facecolor="none", edgecolor="white", linewidth=width))
    return " and its edges"


def _with_legend(figure: Figure) -> Figure:
    drawn = {child.get_gid() for plot in figure.axes for child in plot.get_children()}
    keys = [Patch(color=c, label=label) for label, c in SHADES.items() if label in drawn]
    if keys:
        figure.legend(handles=keys, loc="outside lower right", ncols=2, frameon=False)
    return figure
