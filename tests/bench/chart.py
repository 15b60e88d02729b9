"""Draws the benchmark's tables, read from standard input, as SVG. Run by `make bench-chart`."""

import sys
from html import escape

WIDTH, LABELS, BARS, LINE = 640, 200, 350, 20
COLOURS = {
    "sandlock": "#1f6feb",
    "class policy": "#6ea4f5",
    "bubblewrap": "#8c959f",
    "firejail": "#c4cad0",
}
Row = dict[str, str]


def read_table(text: str, column: str) -> list[Row]:
    """The first table that has this column. The first column is called `label`."""
    for block in text.split("\n\n"):
        lines = [line[2:-2].split(" | ") for line in block.strip().splitlines()]
        if lines and column in lines[0]:
            return [dict(zip(["label", *lines[0][1:]], cells)) for cells in lines[2:]]
    raise SystemExit("the results lack a table: run the whole of `make bench` first")


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{attributes}>{escape(words.replace("`", ""))}</text>'


def panel(title: str, bars: list[tuple[str, str, str]], top: int) -> list[str]:
    """Each bar is a label, who was measured, and a figure with its unit."""
    values = [max(float(figure.rstrip("xms ")), 0) for _, _, figure in bars]
    shapes = [text(10, top + 14, title, ' font-weight="bold"')]
    for line, ((label, who, figure), value) in enumerate(zip(bars, values), 1):
        y, length = top + line * LINE + 4, BARS * value / max(values)
        shapes += [
            text(LABELS - 8, y + 12, label, ' text-anchor="end"'),
            f'<rect x="{LABELS}" y="{y}" width="{length:.0f}" height="15" fill="{COLOURS[who]}"/>',
            text(LABELS + length + 6, y + 12, figure),
        ]
    return shapes


def main() -> None:
    results = sys.stdin.read()
    logins = [
        (row["label"], who, row["Added"])
        for who in COLOURS
        for row in read_table(results, "Added")
        if row["label"].startswith(who)
    ]
    work = [(row["label"], "sandlock", row["sandlock"]) for row in read_table(results, "sandlock")]
    middle = (len(logins) + 2) * LINE
    height = middle + (len(work) + 2) * LINE
    print(f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}"', end=" ")
    print('font-family="sans-serif" font-size="12">')
    print(f'<rect width="{WIDTH}" height="{height}" fill="white"/>')
    print(*panel("Time added to a login", logins, 6), sep="\n")
    print(*panel("Time for work under sandlock, against unconfined", work, middle), sep="\n")
    print("</svg>")


if __name__ == "__main__":
    main()
