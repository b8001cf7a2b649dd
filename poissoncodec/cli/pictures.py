"""Draws scenes with matplotlib: previews, contact sheets and estimates."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from poissoncodec.cli import console, files, scenes
from poissoncodec.cli.scenes import MOST_ASPECT, Projection, Scene
from poissoncodec.errors import PmdlError
from poissoncodec.formats.kinds import shown

try:
    from matplotlib import colormaps, colors, ticker
    from matplotlib.axes import Axes
    from matplotlib.collections import PolyCollection
    from matplotlib.figure import Figure
    from matplotlib.image import AxesImage
    from matplotlib.patches import Patch
except ModuleNotFoundError as error:
    raise PmdlError("pictures need matplotlib; install it with: pip install matplotlib") from error

# Neither colour occurs in the colour map.
SHADES = {"marked": "#9a9a9a", "saturated": "#00e5ff"}
COLOUR_MAP = colormaps["inferno"].with_extremes(bad=SHADES["marked"])
COUNTS, ESTIMATE = "#27408b", "#d9480f"
# More outlines than this would hide the estimate that they lie on.
MOST_OUTLINES = 20_000
# Values that span more than this factor go on an asinh scale: linear near zero, logarithmic above.
MOST_LINEAR = {1: 30, 2: 4}  # for a series, and for an image
DPI = 150


def preview(scene: Scene, panels: list[tuple[int, ...]], title: list[str]) -> Figure:
    figure = _figure(title, sum(_size(scene, axes)[0] for axes in panels) + 1, _size(scene, panels[0])[1] + 1)
    for plot, axes in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        _row([plot], [scene], axes, mean=len(axes) == 2 and axes != panels[0])
    return _with_legend(figure)


def sheet(stages: dict[str, Scene], axes: tuple[int, ...], title: list[str]) -> Figure:
    """One field at several stages, on one scale."""
    columns = min(len(stages), 3 if len(axes) == 2 else 2)
    rows = -(-len(stages) // columns)
    width, height = _size(next(iter(stages.values())), axes)
    figure = _figure(title, 0.55 * width * columns + 1.4, (0.55 * height + 0.45) * rows + 0.7)
    plots = [figure.add_subplot(rows, columns, n + 1) for n in range(len(stages))]
    _row(plots, list(stages.values()), axes)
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
            _row([left], [counts], axes, mean=row > 0)
            _row([right], [estimate], axes, mean=row > 0)
        else:
            _row([left, right], [counts, estimate], axes, mean=row > 0)
        left.set_title("counts")
        right.set(title="estimate" + ("" if boxes is None else _outline(right, boxes[:, :, axes])), ylabel="")
    return _with_legend(figure)


def _overlay(
    plot: Axes, counts: Scene, estimate: Scene, boxes: np.ndarray | None, axes: tuple[int, ...]
) -> None:
    """A series of counts under its estimate, which has an axis of its own if it is in other units."""
    _row([plot], [counts], axes, "#9db2d9")
    if estimate.exposed:
        plot = plot.twinx()
        _row([plot], [estimate._replace(marked=None, saturated=None)], axes, ESTIMATE)
        plot.yaxis.label.set_color(ESTIMATE)
        plot.patches[0].set(label="estimate", linewidth=1.4)
    else:
        values, (edges,) = scenes.counts(estimate, axes)
        plot.stairs(values, edges, baseline=None, color=ESTIMATE, linewidth=1.4, label="estimate")
    if boxes is not None:
        cuts = np.unique(boxes[:, 0, axes[0]])[1:]
        plot.plot(cuts, np.full(cuts.size, 0.985), "|k", transform=plot.get_xaxis_transform(), label="edges")
    plot.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, borderaxespad=0)


def save(figure: Figure, output: str, force: bool) -> None:
    with files.writing(output, force) as file:
        figure.savefig(file, format=files.suffix(output, ".png")[1:], dpi=DPI)


def _figure(title: list[str], width: float, height: float) -> Figure:
    figure = Figure((max(width, 7.0), height), layout="compressed")
    figure.suptitle("\n".join(map(shown, title)), parse_math=False, size="medium")
    return figure


def _size(scene: Scene, axes: Sequence[int]) -> tuple[float, float]:
    """A panel's width and height in inches."""
    if len(axes) == 1:
        return 7.5, 3.8
    aspect = scene.shape[axes[0]] / scene.shape[axes[1]]
    if not 1 / MOST_ASPECT <= aspect <= MOST_ASPECT:
        aspect = 0.5 if aspect < 1 else 1.5
    return 6 / math.sqrt(aspect), 6 * math.sqrt(aspect)


def _row(
    plots: list[Axes], row: list[Scene], axes: tuple[int, ...], colour: str = COUNTS, mean: bool = False
) -> None:
    """Draw scenes of one shape on a common scale, whose stretch suits the last of them."""
    views, shape = [scenes.counts(scene, axes, mean) for scene in row], row[0].shape
    unit = _unit(row[-1], axes, mean)
    step = tuple(int(edges[1]) for edges in views[-1].edges)
    if len(row) < 3 and any(length > row[-1].block[axis] for length, axis in zip(step, axes, strict=True)):
        unit += f" (means of {console.dimensions(step)})"
    lows, knees, highs = zip(*(_range(v.values, 99.9 if len(axes) == 2 else 100) for v in views), strict=True)
    low, knee, high = min(lows), knees[-1], max(highs)
    stretched = high > MOST_LINEAR[len(axes)] * knee
    for plot, scene, view in zip(plots, row, views, strict=True):
        plot.set_xlabel(f"axis {axes[-1]}")
        if len(axes) == 1:
            plot.stairs(view.values, view.edges[0], baseline=None, color=colour, linewidth=0.9)
            if stretched:
                plot.set_yscale("asinh", linear_width=knee)
                plot.yaxis.set_major_formatter("{x:,g}")
            plot.set(xlim=(0, shape[axes[0]]), ylim=(0, high * (1.5 if stretched else 1.08)), ylabel=unit)
        else:
            norm = colors.AsinhNorm(knee, low, high) if stretched else colors.Normalize(low, high)
            image = _image(plot, view, scene.upward, cmap=COLOUR_MAP, norm=norm)
            plot.set_ylabel(f"axis {axes[0]}")
        _marks(plot, scene, axes)
    if len(axes) == 2:
        clipped = any((view.values > high).any() for view in views)
        decades = ticker.LogLocator(subs=(1, 2, 5) if high < 1000 * knee else (1,)).tick_values(knee, high)
        ticks = [tick for tick in (0, *decades) if low <= tick <= high and not 0 < tick < knee / 2]
        plots[0].figure.colorbar(
            image,
            ax=plots,
            label=unit,
            extend="max" if clipped else "neither",
            ticks=ticks if stretched else None,
            format=ticker.StrMethodFormatter("{x:,g}"),
            aspect=30,
        ).minorticks_off()


def _unit(scene: Scene, axes: tuple[int, ...], mean: bool) -> str:
    others = [str(axis) for axis, length in enumerate(scene.shape) if axis not in axes and length > 1]
    unit = "counts per unit exposure" if scene.exposed else "counts" if others else "counts a cell"
    return f"{unit}, {'mean' if mean else 'summed'} over axis {' and '.join(others)}" if others else unit


def _range(values: np.ndarray, percentile: float) -> tuple[float, float, float]:
    """The bottom of a scale, its typical value and its top, which a few hot cells do not set."""
    positive = values[values > 0]
    if not positive.size:
        return 0.0, 1.0, 1.0
    low, high = float(np.nanpercentile(values, 100 - percentile)), float(np.percentile(positive, percentile))
    return low if low < high else 0.0, float(np.percentile(positive, 25)), high


def _image(plot: Axes, view: Projection, upward: bool, **style: Any) -> AxesImage:
    rows, columns = view.edges
    # The last step may be clipped: draw it whole, and cut it off with the limits.
    bottom, right = (edges[1] * (len(edges) - 1) for edges in view.edges)
    style["aspect"] = "equal" if 1 / MOST_ASPECT <= rows[-1] / columns[-1] <= MOST_ASPECT else "auto"
    image = plot.imshow(view.values, extent=(0, right, bottom, 0), **style)
    plot.set(xlim=(0, columns[-1]), ylim=(0, rows[-1]) if upward else (rows[-1], 0))
    plot.locator_params(integer=True)
    return image


def _marks(plot: Axes, scene: Scene, axes: tuple[int, ...]) -> None:
    """Shade the steps that are mostly marks, and those that hold any saturated cell."""
    layers = [
        (scene.marked, scenes.IMAGE_STEPS, 0.5, "marked"),
        (scene.saturated, scenes.BOLD_STEPS, 0.0, "saturated"),
    ]
    for mask, steps, least, label in layers:
        if mask is None:
            continue
        shares, edges = scenes.share(mask, axes, steps)
        shaded, colour = shares > least, SHADES[label]
        if not shaded.any():
            continue
        if len(axes) == 2:
            layer = Projection(np.where(shaded, 1.0, np.nan), edges)
            _image(
                plot,
                layer,
                scene.upward,
                cmap=colors.ListedColormap([colour]),
                interpolation="nearest",
                gid=label,
            )
        else:
            band: dict[str, Any] = {
                "transform": plot.get_xaxis_transform(),
                "color": colour,
                "alpha": 0.6,
                "gid": label,
            }
            plot.fill_between(edges[0], 0, np.append(shaded, False), step="post", linewidth=0, **band)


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
