"""Numbers and lists as they read in a sentence."""

from collections.abc import Iterable


def span(values: Iterable[float], spec: str) -> str:
    """The lowest and the highest, as `0.45 to 0.47`."""
    values = list(values)
    return " to ".join(dict.fromkeys(f"{extreme(values):{spec}}" for extreme in (min, max)))


def listed(items: Iterable[object]) -> str:
    """`a`, `a and b`, `a, b and c`."""
    *most, last = [str(item) for item in items] or ["none"]
    return f"{', '.join(most)} and {last}" if most else last


def quantity(counts: int | Iterable[int], noun: str) -> str:
    """`1 seed`, `5 classes`, `3 to 5 seeds`."""
    counts = list(counts) if isinstance(counts, Iterable) else [counts]
    plural = noun + ("es" if noun.endswith("s") else "s")
    return f"{span(counts, ',')} {noun if max(counts) == 1 else plural}"
