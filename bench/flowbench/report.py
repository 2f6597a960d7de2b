"""Tables and charts."""

import os
from pathlib import Path


def row(*cells: object, is_header: bool = False) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
    if is_header:
        print("|---|" + "--:|" * (len(cells) - 1))


def machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next(
        (line.partition(":")[2].strip() for line in lines if line.startswith("model name")), os.uname().machine
    )
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return f"{model}, {len(os.sched_getaffinity(0))} cores, {memory / 2**30:.0f} GiB"


def chart(ratios: dict[str, float]) -> str:
    """A bar for each ratio, and a line where the fastest peer would be."""
    left, step, height = 150, 24, 24 * len(ratios) + 60
    unit = 420 / max(1, *ratios.values())
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="640" height="{height}" font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{left}" y="20">The fastest peer\'s time over Flow\'s; the line marks equal speed</text>',
    ]
    for at, (label, ratio) in enumerate(ratios.items()):
        top = 36 + at * step
        parts.append(f'<text x="{left - 8}" y="{top + 13}" text-anchor="end">{label}</text>')
        parts.append(f'<rect x="{left}" y="{top}" width="{ratio * unit:.0f}" height="17" fill="#3b75af"/>')
        parts.append(f'<text x="{left + max(ratio, 1) * unit + 6:.0f}" y="{top + 13}">{ratio:.2f}</text>')
    parts.append(f'<path d="M{left + unit:.0f} 30V{height - 20}" stroke="black"/>')
    return "\n".join([*parts, "</svg>\n"])
