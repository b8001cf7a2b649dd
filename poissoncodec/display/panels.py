"""Draws one panel of a picture, or a row of them on one scale: a series or an image, with its marks."""

from typing import Any

import numpy as np
from matplotlib import colormaps, colors, ticker
from matplotlib.axes import Axes
from matplotlib.image import AxesImage

from poissoncodec.display import scenes, words
from poissoncodec.display.scenes import MOST_ASPECT, Projection, Scene

# Neither colour occurs in the colour map.
SHADES = {"marked": "#9a9a9a", "saturated": "#00e5ff"}
COLOUR_MAP = colormaps["inferno"].with_extremes(bad=SHADES["marked"])
COUNTS = "#27408b"
# Values that span more than this factor go on an asinh scale: linear near zero, logarithmic above.
MOST_LINEAR = {1: 30, 2: 4}  # for a series, and for an image


def draw_row(
    plots: list[Axes], row: list[Scene], axes: tuple[int, ...], colour: str = COUNTS, mean: bool = False
) -> None:
    """Draw scenes of one shape on a common scale, whose stretch suits the last of them."""
    views, shape = [scenes.counts(scene, axes, mean) for scene in row], row[0].shape
    unit = _unit(row[-1], axes, mean)
    step = tuple(int(edges[1]) for edges in views[-1].edges)
    if len(row) < 3 and any(length > row[-1].block[axis] for length, axis in zip(step, axes, strict=True)):
        unit += f" (means of {words.dimensions(step)})"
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
