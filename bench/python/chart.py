"""Bar charts as one SVG, two to a row. Each has its own linear scale."""

from collections.abc import Callable, Iterator
from html import escape

WIDTH, HEIGHT, ROW, LABEL, LONGEST_BAR = 430, 200, 21, 135, 225


def panel(title: str, values: dict[str, float], write: Callable[[float], str]) -> Iterator[str]:
    yield f'<text x="10" y="24" font-weight="bold">{escape(title)}</text>'
    for row, (name, value) in enumerate(values.items()):
        top, length = 38 + row * ROW, max(1.5, value / max(values.values()) * LONGEST_BAR)
        colour = "#d9480f" if name.startswith("crewkit") else "#868e96"
        yield f'<text x="{LABEL - 6}" y="{top + 12}" text-anchor="end">{escape(name)}</text>'
        yield f'<rect x="{LABEL}" y="{top}" width="{length:.1f}" height="15" fill="{colour}"/>'
        yield f'<text x="{LABEL + length + 5:.1f}" y="{top + 12}">{write(value)}</text>'


def draw(panels: dict[str, dict[str, float]], write: Callable[[float], str]) -> str:
    size = f'width="{2 * WIDTH}" height="{(len(panels) + 1) // 2 * HEIGHT}"'
    lines = [f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">']
    lines.append(f'<rect {size} fill="white"/>')
    for index, (title, values) in enumerate(panels.items()):
        lines += [f'<g transform="translate({index % 2 * WIDTH} {index // 2 * HEIGHT})">']
        lines += [*panel(title, values, write), "</g>"]
    return "\n".join([*lines, "</svg>", ""])
