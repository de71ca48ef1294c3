"""The data in a result, as JSON: a table's columns, what a plot shows, or a plain list or dict."""

import json
import re
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

Json = dict[str, object]

# Well within the size of a result, which must still hold the text and the picture.
MAX_CHARACTERS = 4_000_000
MAX_VALUES = 200_000


def structures_of(value: object) -> Json:
    """Nothing for what is too large or cannot be read: the result has its other forms all the same."""
    try:
        if is_a(value, "pandas", "DataFrame") and value.size <= MAX_VALUES:
            columns = {str(name): column.tolist() for name, column in value.items()}
            found = {"application/vnd.hutch.table+json": columns}
        elif is_a(value, "matplotlib.figure", "Figure") and value.axes:
            found = {"application/vnd.hutch.chart+json": figure_chart(value)}
        elif isinstance(value, (dict, list)) and len(value) <= MAX_VALUES:
            found = {"application/json": value}
        else:
            return {}
        text = json.dumps(found, default=plain)
        return json.loads(text) if len(text) <= MAX_CHARACTERS else {}
    except Exception:
        return {}


def is_a(value: object, module: str, name: str) -> bool:
    """Imports nothing: no value is of a class whose module has not been loaded."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def plain(value: object) -> object:
    if is_a(value, "pandas.api.typing", "NaTType") or is_a(value, "pandas.api.typing", "NAType"):
        return None
    for method in ("isoformat", "tolist"):
        if hasattr(value, method):
            return getattr(value, method)()
    return str(value)


def figure_chart(figure: "Figure") -> Json:
    charts = [axes_chart(axes) for axes in figure.axes if axes.get_label() != "<colorbar>"]
    if len(charts) == 1:
        return charts[0]
    return {"type": "superchart", "title": figure.get_suptitle() or None, "elements": charts}


def axes_chart(axes: "Axes") -> Json:
    title = {"title": axes.get_title() or None}
    if slices := list(pie_slices(axes)):
        return {"type": "pie", **title, "elements": slices}
    labelled = {**title, **axis_label("x", axes.get_xlabel()), **axis_label("y", axes.get_ylabel())}
    if found := list(bars(axes)):
        return {"type": "bar", **labelled, "elements": found}
    if found := list(boxes(axes)):
        return {"type": "box_and_whisker", **labelled, "elements": found}

    lines = [(line.get_label(), line.get_xydata()) for line in axes.lines if line.get_transform() == axes.transData]
    dots = [(one.get_label(), one.get_offsets()) for one in axes.collections if is_a(one, "matplotlib.collections", "PathCollection")]
    if not lines and not dots:
        return {"type": "unknown", **title, "elements": []}
    if sum(len(points) for _, points in lines or dots) > MAX_VALUES:
        raise OverflowError
    elements = [
        {
            "label": own_label(label, f"{'Line' if lines else 'Dataset'} {index}"),
            "points": list(zip(values_on(axes.xaxis, points[:, 0]), values_on(axes.yaxis, points[:, 1]))),
        }
        for index, (label, points) in enumerate(lines or dots)
    ]
    scales = {**axis_scale("x", axes.xaxis), **axis_scale("y", axes.yaxis)}
    return {"type": "line" if lines else "scatter", **labelled, **scales, "elements": elements}


def own_label(label: str | None, otherwise: str) -> str:
    """Matplotlib's own labels begin with an underscore."""
    return label if label and not label.startswith("_") else otherwise


def axis_label(name: str, label: str) -> Json:
    unit = re.search(r"[(\[]([^()\[\]]+)[)\]]\s*$", label)
    return {f"{name}_label": label or None, f"{name}_unit": unit and unit[1]}


def scale_of(axis: "Axis") -> str:
    # Matplotlib before 3.10 has only the attribute.
    converter = axis.get_converter() if hasattr(axis, "get_converter") else axis.converter
    kind = type(converter).__name__
    return "datetime" if "Date" in kind else "categorical" if "Category" in kind else axis.get_scale()


def values_on(axis: "Axis", numbers: object) -> list[object]:
    if scale_of(axis) == "datetime":
        return [time.replace(tzinfo=None) for time in sys.modules["matplotlib.dates"].num2date(numbers)]
    if scale_of(axis) == "categorical":
        return [axis.get_major_formatter()(number) for number in numbers]
    return [float(number) for number in numbers]


def axis_scale(name: str, axis: "Axis") -> Json:
    ticks = axis.get_ticklocs()
    return {
        f"{name}_scale": scale_of(axis),
        f"{name}_ticks": values_on(axis, ticks) if scale_of(axis) == "datetime" else list(ticks),
        f"{name}_tick_labels": [label.get_text() for label in axis.get_ticklabels()],
    }


def name_at(axis: "Axis", position: float) -> str:
    """The label of the tick that a bar or a box stands at. Those of a histogram have only their place."""
    if type(axis.get_major_locator()).__name__ not in ("FixedLocator", "StrCategoryLocator"):
        return f"{position:g}"
    ticks = zip(axis.get_ticklocs(), axis.get_ticklabels())
    return min(ticks, key=lambda tick: abs(tick[0] - position))[1].get_text()


def pie_slices(axes: "Axes") -> Iterator[Json]:
    for wedge in axes.patches:
        if is_a(wedge, "matplotlib.patches", "Wedge"):
            yield {"label": wedge.get_label(), "angle": abs(wedge.theta2 - wedge.theta1), "radius": wedge.r}


def bars(axes: "Axes") -> Iterator[Json]:
    groups = [one for one in axes.containers if is_a(one, "matplotlib.container", "BarContainer")]
    for index, group in enumerate(groups):
        along, axis = (1, axes.yaxis) if group.orientation == "horizontal" else (0, axes.xaxis)
        for bar, value in zip(group.patches, group.datavalues):
            label = name_at(axis, bar.get_center()[along])
            yield {"label": label, "group": own_label(group.get_label(), f"Group {index}"), "value": float(value)}


def boxes(axes: "Axes") -> Iterator[Json]:
    """A box plot is only lines. Each box is an outline, two whiskers, two caps, a median and perhaps outliers."""
    lines = [line.get_xydata() for line in axes.lines]
    outlines = [line for line in lines if len(line) == 5 and (line[0] == line[-1]).all()]
    outlines += [patch.get_path().vertices for patch in axes.patches if is_a(patch, "matplotlib.patches", "PathPatch")]
    for outline in outlines:
        for along, axis in ((0, axes.xaxis), (1, axes.yaxis)):
            start, end = outline[:, along].min(), outline[:, along].max()
            parts = [line for line in lines if len(line) and ((start <= line[:, along]) & (line[:, along] <= end)).all()]
            parts = [line for line in parts if line is not outline]
            if [len(line) for line in parts[:5]] != [2] * 5 or parts[0][0, along] != parts[0][1, along]:
                continue
            lower, upper, _, _, median, *outliers = (line[:, 1 - along].tolist() for line in parts)
            yield {
                "label": name_at(axis, (start + end) / 2),
                **{"min": lower[1], "first_quartile": lower[0], "median": median[0]},
                **{"third_quartile": upper[0], "max": upper[1], "outliers": outliers[-1] if outliers else []},
            }
            break
