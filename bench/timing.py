"""The timing loop of every benchmark. Times are in seconds, and a call must wait for its work."""

import time
from collections.abc import Callable, Sequence
from typing import TypeVar

Call = Callable[[], object]
Result = TypeVar("Result")


def time_once(call: Callable[[], Result]) -> tuple[float, Result]:
    """The time of one call and its result, for what happens only once, such as a compile."""
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def time_calls(call: Call, count: int = 1, seconds: float = 0) -> list[float]:
    """The time of each of at least `count` calls, which go on for at least `seconds`."""
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times) < count or time.perf_counter() < deadline:
        times.append(time_once(call)[0])
    return times


def typical(times: Sequence[float]) -> float:
    """The lower quartile: noise only adds time, but the best time may be a lucky one."""
    return sorted(times)[(len(times) - 1) // 4]


def time_in_turn(calls: Sequence[Call], rounds: int, count: int, seconds: float = 0) -> list[float]:
    """The typical time of each call. They take turns, so that a slow spell falls on all of them."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds):
        for call, own_times in zip(calls, times, strict=True):
            own_times += time_calls(call, count, seconds)
    return [typical(own_times) for own_times in times]
