"""Turns what `tmux capture-pane -e` prints into an SVG. Frames and blocks are shapes, so that any font will do."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from html import escape
from itertools import groupby

WIDTH, HEIGHT, MARGIN = 8, 16, 8
PAPER, INK = "#14171c", "#d5d9e0"
COLOURS = (
    *("#14171c", "#e5655e", "#6fbf73", "#e2b93d", "#5b9cf0", "#b97be0", "#4fc1cc", "#d5d9e0"),
    *("#6b7280", "#ff8b84", "#8fdc93", "#f5d76e", "#8ab9ff", "#dba3f5", "#83e0e8", "#ffffff"),
)
EIGHTHS = "▁▂▃▄▅▆▇█"
# The pieces of a frame that reach each side of their cell.
REACHING = {"l": "─╮╯┐┘┤┬┴┼", "r": "─╭╰┌└├┬┴┼", "u": "│╰╯└┘├┤┴┼", "d": "│╭╮┌┐├┤┬┼"}
ARMS = {piece: [side for side in REACHING if piece in REACHING[side]] for piece in "".join(REACHING.values())}
STROKES = {"l": f"h-{WIDTH // 2}", "r": f"h{WIDTH // 2}", "u": f"v-{HEIGHT // 2}", "d": f"v{HEIGHT // 2}"}


@dataclass(frozen=True)
class Pen:
    ink: str = INK
    paper: str = PAPER
    bold: bool = False
    faint: bool = False
    reverse: bool = False

    def after(self, parameters: str) -> "Pen":
        pen, codes = self, (int(code or 0) for code in parameters.split(";"))
        for code in codes:
            if code in (38, 48):
                _, index = next(codes), next(codes)
                pen = replace(pen, ink=COLOURS[index]) if code == 38 else replace(pen, paper=COLOURS[index])
                continue
            pen = {
                0: Pen(),
                1: replace(pen, bold=True),
                2: replace(pen, faint=True),
                7: replace(pen, reverse=True),
                22: replace(pen, bold=False, faint=False),
                27: replace(pen, reverse=False),
                39: replace(pen, ink=INK),
                49: replace(pen, paper=PAPER),
            }[code]
        return pen


def cells(capture: str) -> Iterator[list[tuple[str, Pen]]]:
    """A row at a time. The pen carries over from one to the next."""
    pen = Pen()
    for line in capture.splitlines():
        row = []
        for parameters, character in re.findall(r"\x1b\[([\d;]*)m|(.)", line):
            if character:
                row.append((character, pen))
            else:
                pen = pen.after(parameters)
        yield row


def draw(capture: str, title: str) -> str:
    rows, frames, words = list(cells(capture)), "", []
    papers: defaultdict[str, str] = defaultdict(str)
    blocks: defaultdict[str, str] = defaultdict(str)
    for number, row in enumerate(rows):
        x, y = 0, number * HEIGHT
        for (shape, pen), alike in groupby(row, lambda cell: (cell[0] * (cell[0] in (*ARMS, *EIGHTHS, " ")), cell[1])):
            text = "".join(character for character, _ in alike)
            width, (ink, paper) = len(text) * WIDTH, (pen.paper, pen.ink) if pen.reverse else (pen.ink, pen.paper)
            if paper != PAPER:
                papers[paper] += f"M{x} {y}h{width}v{HEIGHT}h-{width}z"
            if shape == "─":
                frames += f"M{x} {y + HEIGHT // 2}h{width}"
            elif shape in ARMS:
                middles = range(x + WIDTH // 2, x + width, WIDTH)
                frames += "".join(f"M{at} {y + HEIGHT // 2}{STROKES[arm]}" for at in middles for arm in ARMS[shape])
            elif not shape:
                places = " ".join(map(str, range(x, x + width, WIDTH)))
                style = ' font-weight="bold"' * pen.bold + ' opacity=".6"' * pen.faint + f' fill="{ink}"' * (ink != INK)
                words.append(f'<text x="{places}" y="{y + HEIGHT - 4}"{style}>{escape(text)}</text>')
            elif shape in EIGHTHS:
                height = (EIGHTHS.index(shape) + 1) * HEIGHT // 8
                blocks[ink] += f"M{x} {y + HEIGHT}h{width}v-{height}h-{width}z"
            x += width
    width, height = max(map(len, rows)) * WIDTH + 2 * MARGIN, len(rows) * HEIGHT + 2 * MARGIN
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" role="img">',
        f"<title>{escape(title)}</title>",
        f'<rect width="{width}" height="{height}" rx="6" fill="{PAPER}"/>',
        f'<g transform="translate({MARGIN} {MARGIN})" font-family="Menlo,Consolas,\'DejaVu Sans Mono\',monospace"',
        f' font-size="13" fill="{INK}" shape-rendering="crispEdges">',
        *(f'<path fill="{colour}" d="{path}"/>' for colour, path in (*papers.items(), *blocks.items())),
        f'<path fill="none" stroke="{COLOURS[8]}" d="{frames}"/>',
        *words,
        "</g></svg>\n",
    ]
    return "\n".join(lines)
