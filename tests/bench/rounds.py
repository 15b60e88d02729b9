"""Taking turns, and what the samples then say."""

import random
from statistics import median
from typing import Callable, Iterable, TypeVar

Key = TypeVar("Key")
Samples = list[float]


def take_turns(
    keys: Iterable[Key], measure: Callable[[Key], float], count: int
) -> dict[Key, Samples]:
    """Each round measures everyone once, in a new order. A first round only warms the caches."""
    samples: dict[Key, Samples] = {key: [] for key in keys}
    shuffler = random.Random(0)
    for _ in range(count + 1):
        for key in shuffler.sample(list(samples), len(samples)):
            samples[key].append(measure(key))
    return {key: taken[1:] for key, taken in samples.items()}


# Within a round, so that a machine whose speed drifts does not favour anyone.
def ratio(samples: Samples, base: Samples) -> float:
    return median(a / b for a, b in zip(samples, base))


def added(samples: Samples, base: Samples) -> float:
    return median(a - b for a, b in zip(samples, base))


def ms(seconds: float, sign: str = "") -> str:
    return f"{seconds * 1000:{sign}.{2 if abs(seconds) < 0.1 else 0}f} ms"


def verdict(value: float, goal: float, text: str) -> str:
    return f"{text}: {'met' if value <= goal else 'MISSED'}"


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|")


def heading(*cells: object) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")
