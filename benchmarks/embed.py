"""`cowatch embed` as a whole command, from an edge list to saved vectors, beside the other tools."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks._graphs import (
    Labelled,
    blogcatalog,
    communities,
    micro_f1,
    peer_command,
    thread_limits,
    write_edges,
)
from benchmarks.harness import COWATCH, Row, Timing, is_quick, report, run_timed
from stream_app.offline import load_vectors

THREADS = 2
TARGET = 8
TWO_THREADS_TARGET = 1.7
MAX_RUNS, REPEAT_SECONDS = 3, 15
# Fastest first. The larger an input, the fewer run on it: the others only fall further behind.
PEERS = ("ensmallen", "fastnode2vec", "PecanPy")


class Job(NamedTuple):
    walks: int
    length: int
    size: int
    window: int
    p: float = 1.0

    def __str__(self) -> str:
        return (
            f"{self.walks} walks of {self.length}, {self.size} dimensions, window {self.window}, p={self.p:g}"
        )


def best_run(argv: Sequence[str | Path], output: Path, threads: int, most: int = MAX_RUNS) -> Timing:
    """A short run is at the mercy of the machine, so any tool that is quick gets a few."""
    runs: list[Timing] = []
    while len(runs) < most and sum(run.wall for run in runs) < REPEAT_SECONDS:
        output.unlink(missing_ok=True)  # to replace a file, ext4 first writes the new one to the disk
        runs.append(run_timed(argv, thread_limits(threads)))
    return min(runs)


def run_ours(
    edges: Path, groups: NDArray[np.bool_], job: Job, threads: int, runs: int = MAX_RUNS
) -> tuple[Timing, float]:
    flags = ("--num-walks", "--walk-length", "--embedding-size", "--window-size", "--p", "--workers")
    options = [f"{flag}={value}" for flag, value in zip(flags, (*job, threads), strict=True)]
    model = edges.with_name("model")
    argv = [COWATCH, "embed", "-i", edges, "-o", model, "--undirected", "--epochs=1", *options]
    timing = best_run(argv, model, threads, runs)
    return timing, micro_f1(load_vectors(model)[map(str, range(len(groups)))], groups)


def run_peer(peer: str, edges: Path, groups: NDArray[np.bool_], job: Job) -> tuple[Timing, float]:
    output = edges.with_name("vectors.npy")
    argv = peer_command("embed", peer=peer, edges=edges, output=output, threads=THREADS, **job._asdict())
    return best_run(argv, output, THREADS), micro_f1(np.load(output), groups)


def show(timing: Timing) -> str:
    return f"{timing.wall:.2f} s, {timing.peak / 1e6:.0f} MB"


def compare(name: str, graph: Labelled, job: Job, peers: Sequence[str]) -> Row:
    links, groups = graph
    with tempfile.TemporaryDirectory() as folder:
        edges = write_edges(links, Path(folder, "edges.tsv"))
        ours, f1 = run_ours(edges, groups, job, THREADS)
        theirs = {peer: run_peer(peer, edges, groups, job) for peer in peers}
    ratio = min(timing.wall for timing, _ in theirs.values()) / ours.wall
    return Row(
        f"`embed`, {name}: {job}, {THREADS} threads",
        show(ours),
        "; ".join(f"{peer} {show(timing)}" for peer, (timing, _) in theirs.items()),
        ratio,
        f"≥ {TARGET}×",
        ratio >= TARGET and all(ours.peak <= timing.peak for timing, _ in theirs.values()),
        f"Micro-F1 {f1:.1f}; " + ", ".join(f"{peer} {other:.1f}" for peer, (_, other) in theirs.items()),
    )


def two_threads(name: str, graph: Labelled, job: Job) -> Row:
    links, groups = graph
    with tempfile.TemporaryDirectory() as folder:
        edges = write_edges(links, Path(folder, "edges.tsv"))
        # In turns, so that a slow spell of the machine does not hit one side alone.
        rounds = [
            [run_ours(edges, groups, job, threads, runs=1) for threads in (1, 2)] for _ in range(MAX_RUNS)
        ]
    (one, one_f1), (two, two_f1) = map(min, zip(*rounds, strict=True))
    ratio = one.wall / two.wall
    return Row(
        f"`embed` on two threads, {name}: {job}",
        show(two),
        f"one thread {show(one)}",
        ratio,
        f"≥ {TWO_THREADS_TARGET}×",
        ratio >= TWO_THREADS_TARGET,
        f"Micro-F1 {two_f1:.1f}; one thread {one_f1:.1f}",
    )


def main() -> None:
    if is_quick():
        rows = [compare("1,000 nodes", communities(1000), Job(10, 20, 64, 5), ["fastnode2vec"])]
    else:
        blogs = blogcatalog()
        rows = [
            compare("1,000 nodes", communities(1000), Job(100, 20, 64, 10, p=2), PEERS),
            compare("BlogCatalog", blogs, Job(10, 40, 128, 10), PEERS[:2]),
            compare("100,000 nodes", communities(100_000), Job(4, 20, 64, 5), PEERS[:1]),
            two_threads("BlogCatalog", blogs, Job(80, 40, 128, 10)),
        ]
    report("embed", rows)


if __name__ == "__main__":
    main()
