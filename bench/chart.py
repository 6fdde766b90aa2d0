"""Ratios as bars on a logarithmic axis, in SVG. A bar starts at 1, so a loss points left."""

import math
from collections.abc import Sequence

LABEL_WIDTH, WIDTH, TOP, BAR = 150, 760, 44, 9
TICKS = (0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200)
COLOURS = ("#9db4cc", "#1f4e79")


def position(ratio: float) -> float:
    """A ratio that is off the axis stops at its end."""
    ratio = min(max(ratio, TICKS[0]), TICKS[-1])
    share = math.log(ratio / TICKS[0]) / math.log(TICKS[-1] / TICKS[0])
    return round(LABEL_WIDTH + share * (WIDTH - LABEL_WIDTH - 30), 1)


def label(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{words}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def draw_ratios(ratios: dict[str, dict[str, float]], figures: Sequence[str]) -> str:
    row = BAR * (len(figures) + 1)
    height = TOP + row * len(ratios)
    parts = [box(0, 0, WIDTH, height, "white")]
    for i, figure in enumerate(figures):
        x = position(1) + 220 * i
        parts += [box(x, 6, BAR, BAR, COLOURS[i]), label(x + 14, 15, f"{figure}: times as fast")]
    for tick in TICKS:
        parts.append(box(position(tick), TOP - 6, 1, height, "#444" if tick == 1 else "#ddd"))
        parts.append(label(position(tick), TOP - 10, f"{tick:g}", "middle"))
    for n, (name, values) in enumerate(ratios.items()):
        y = TOP + row * n
        parts.append(label(LABEL_WIDTH - 8, y + BAR + 4, name, "end"))
        for i, figure in enumerate(figures):
            left, right = sorted((position(1), position(values[figure])))
            parts.append(box(left, y + BAR * i, right - left, BAR, COLOURS[i]))
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" '
        'font-family="sans-serif" font-size="12">'
    )
    return "\n".join([opening, *parts, "</svg>\n"])
