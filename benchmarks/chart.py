"""Draws the speed-ups in some benchmarks' JSON files, as an SVG on standard output."""

import argparse
import json
from html import escape
from pathlib import Path

BASELINES = {"ogb": "ogb", "padded": "the padded reference", "unfused": "PyTorch's best padded way"}
LEFT, BAR_WIDTH, LINE = 270, 400, 20  # pixels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+")
    results = [json.loads(path.read_text()) for path in parser.parse_args().results]
    groups = [(r["hardware"], [row for row in r["rows"] if "speed-up" in row]) for r in results]
    scale = BAR_WIDTH / max(row["speed-up"] for _, rows in groups for row in rows)

    shapes, y = [], 0
    for hardware, rows in groups:
        baseline = next(name for key, name in BASELINES.items() if key in rows[0])
        y += LINE * 3 // 2
        title = escape(f"Times as fast as {baseline} ({hardware})")
        shapes.append(f'<text x="10" y="{y}" font-weight="bold">{title}</text>')
        top = y + 5
        for row in rows:
            y, width = y + LINE, round(scale * row["speed-up"])
            end = LEFT + max(width, round(scale))
            shapes += [
                f'<text x="{LEFT - 8}" y="{y}" text-anchor="end">{escape(row["work"])}</text>',
                f'<rect x="{LEFT}" y="{y - 12}" width="{width}" height="15" fill="#3b74b5"/>',
                f'<text x="{end + 6}" y="{y}">{row["speed-up"]:.1f}</text>',
            ]
        shapes.append(
            f'<path d="M{LEFT + round(scale)} {top}V{y + 6}" stroke="#000" stroke-dasharray="3"/>'
        )
    size = f'width="{LEFT + BAR_WIDTH + 50}" height="{y + LINE}"'
    print(
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    print(f'<rect {size} fill="#fff"/>', *shapes, "</svg>", sep="\n")


if __name__ == "__main__":
    main()
