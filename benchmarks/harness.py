"""What every benchmark shares: its rows, timing of whole commands, peers and a broker."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from stream_app.streaming.kafka.local_broker import LocalBroker, free_port

BUILD = Path(__file__).resolve().parent.parent / "build"
RESULTS = BUILD / "benchmarks"
COWATCH = str(Path(sys.executable).with_name("cowatch"))

# A child's peak memory starts from its parent's, so a small process stands between us and the command.
_STOPWATCH = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as figures:
    print(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=figures)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Row(msgspec.Struct, frozen=True):
    """One comparison. Text carries its own units."""

    work: str
    measured: str
    beside: str = ""  # the peer or the smaller case, with its figure
    ratio: float | None = None
    target: str = ""  # the chart shows those that start like "≥ 5" or "≤ 3", a bound on `ratio`
    met: bool | None = None
    quality: str = ""


class Timing(NamedTuple):
    wall: float  # seconds
    cpu: float  # seconds
    peak: int  # bytes resident


def is_quick() -> bool:
    """Whether the command line asks for small inputs."""
    parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
    parser.add_argument("--quick", action="store_true", help="small inputs, to see that it runs")
    return parser.parse_args().quick


def report(name: str, rows: Sequence[Row]) -> None:
    """Print the rows, and keep them for the table of all benchmarks."""
    folder = RESULTS / ("quick" if "--quick" in sys.argv else "full")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.json").write_bytes(msgspec.json.encode(list(rows)))
    print_rows(rows)


def print_rows(rows: Sequence[Row]) -> None:
    """A table: fitted to a terminal, and Markdown anywhere else."""
    console = Console(width=None if sys.stdout.isatty() else 1000)
    table = Table(*(name.capitalize() for name in Row.__struct_fields__), box=box.MARKDOWN)
    for row in rows:
        ratio = "" if row.ratio is None else f"{row.ratio:.3g}"
        met = "" if row.met is None else "yes" if row.met else "NO"
        table.add_row(*map(Text, (row.work, row.measured, row.beside, ratio, row.target, met, row.quality)))
    console.print(table)


def run_timed(argv: Sequence[str | Path], env: Mapping[str, str] | None = None) -> Timing:
    """Run a command to its end, with `env` added. Its output shows only if it fails."""
    with tempfile.NamedTemporaryFile("r") as figures:
        done = subprocess.run(
            [sys.executable, "-S", "-c", _STOPWATCH, figures.name, *argv],
            env={**os.environ, **(env or {})},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        if done.returncode:
            raise RuntimeError(f"{' '.join(map(str, argv))} failed:\n{done.stderr}")
        wall, cpu, peak = figures.read().split()
    return Timing(float(wall), float(cpu), int(peak) * (1 if sys.platform == "darwin" else 1024))


def peers_python(*requirements: str, name: str = "peers") -> str:
    """The Python of an environment apart from ours that has those packages. Peers that clash take names."""
    python = BUILD / name / "bin" / "python"
    uv = [sys.executable, "-m", "uv", "--quiet"]
    if not python.exists():
        subprocess.run([*uv, "venv", "--python", sys.executable, BUILD / name], check=True)
    if requirements:
        # With bytecode, or a peer might be timed compiling its imports at every start.
        install = [*uv, "pip", "install", "--compile-bytecode", "--python", python]
        subprocess.run([*install, *requirements], check=True)
    return str(python)


def data_folder() -> Path:
    """The public logs."""
    return Path(os.environ.get("COWATCH_DATA") or sys.exit("set COWATCH_DATA to the folder of public logs"))


@contextmanager
def broker() -> Iterator[str]:
    """HOST:PORT of the Kafka in COWATCH_TEST_BROKER, else of a local one."""
    if address := os.environ.get("COWATCH_TEST_BROKER"):
        yield address
        return
    with tempfile.TemporaryDirectory() as data, LocalBroker(free_port(), Path(data)) as local:
        yield local.address
