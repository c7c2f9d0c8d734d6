"""Runs the benchmarks one after another, prints one table, and draws the chart of the manual."""

import pkgutil
import subprocess
import sys
from pathlib import Path

import click
import msgspec

from benchmarks._chart import draw_chart
from benchmarks.harness import RESULTS, Row, print_rows

HERE = Path(__file__).resolve().parent
CHART = HERE.parent / "docs" / "benchmarks.svg"
NAMES = [
    found.name
    for found in pkgutil.iter_modules([str(HERE)])
    if found.name[0] != "_" and found.name != "harness"
]


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(NAMES))
@click.option("--quick", is_flag=True, help="Small inputs, to see that they run. Draws no chart.")
@click.option("--report-only", is_flag=True, help="Run nothing: show the figures of the last full runs.")
def main(names: tuple[str, ...], quick: bool, report_only: bool) -> None:
    """Run those benchmarks, or all. The table also holds the last figures of the others."""
    failed = []
    for name in () if report_only else names or NAMES:
        click.echo(f"Running {name}", err=True)
        command = [sys.executable, "-m", f"benchmarks.{name}", *(["--quick"] if quick else [])]
        if subprocess.run(command, cwd=HERE.parent, stdout=sys.stderr).returncode:
            failed.append(name)

    saved = sorted((RESULTS / ("quick" if quick else "full")).glob("*.json"))
    rows = [
        row
        for path in saved
        if path.stem not in failed
        for row in msgspec.json.decode(path.read_bytes(), type=list[Row])
    ]
    print_rows(rows)
    if failed:
        raise click.ClickException(f"these did not run to their end: {', '.join(failed)}")
    if not quick:
        draw_chart(rows, CHART)


if __name__ == "__main__":
    main()
