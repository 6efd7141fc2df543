"""The loss curve, as an SVG file."""

from itertools import cycle
from pathlib import Path

WIDTH, HEIGHT, MARGIN = 640, 360, 50
COLOURS = ("#222", "#c2571a", "#1f6fb2", "#2e7d32", "#7b3fa0", "#8a6d00")


def draw_losses(history: list[dict[str, float]], sources: list[str], path: Path) -> None:
    """Draw each source's training loss as a line, and its held-out loss as dots."""
    colours = dict(zip(["loss", *(f"{source}_loss" for source in sources)], cycle(COLOURS)))
    series = {
        name: points
        for name in [*colours, *(f"eval_{name}" for name in colours)]
        if (points := [(entry["step"], entry[name]) for entry in history if name in entry])
    }
    steps, losses = zip(*(point for points in series.values() for point in points), strict=True)
    last, low, span = max(steps), min(losses), (max(losses) - min(losses)) or 1

    def x(step: float) -> str:
        return f"{MARGIN + (WIDTH - 2 * MARGIN) * step / last:.1f}"

    def y(loss: float) -> str:
        return f"{HEIGHT - MARGIN - (HEIGHT - 2 * MARGIN) * (loss - low) / span:.1f}"

    shapes = ['<rect width="100%" height="100%" fill="white"/>']
    for tick in range(5):
        loss, step = low + span * tick / 4, round(last * tick / 4)
        shapes += [
            f'<path d="M{x(0)} {y(loss)}H{x(last)}" stroke="#ddd"/><text x="8" y="{y(loss)}">{loss:.2f}</text>',
            f'<text x="{x(step)}" y="{HEIGHT - 28}" text-anchor="middle">{step}</text>',
        ]
    shapes.append(f'<text x="{x(last / 2)}" y="{HEIGHT - 8}" text-anchor="middle">step (dots are held-out loss)</text>')
    for place, (name, colour) in enumerate(item for item in colours.items() if item[0] in series):
        line = " ".join(f"{x(step)},{y(loss)}" for step, loss in series[name])
        shapes += [
            f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="1.5"/>',
            f'<text x="{MARGIN + 120 * place}" y="24" fill="{colour}">{name.replace("_", " ")}</text>',
            *(f'<circle cx="{x(s)}" cy="{y(v)}" r="4" fill="{colour}"/>' for s, v in series.get(f"eval_{name}", [])),
        ]
    frame = f'xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="13"'
    path.write_text("\n".join([f"<svg {frame}>", *shapes, "</svg>\n"]), encoding="utf-8")
