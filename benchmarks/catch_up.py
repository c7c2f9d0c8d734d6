"""Events per CPU second while one shard reads a backlog, beside a Faust agent that only counts them.

The two take turns, and the agent counts for about as long as the worker reads.
"""

import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks._turns import spread_out, taking_turns
from benchmarks.harness import Row, broker, is_quick, report
from tests.streaming.harness import Deployment, Process, audience, wait_for

PARTITIONS = 8
EVENTS_PER_SECOND = 15_000  # of event time: 40 billion plays a month
TARGET = 20

# What Faust's manual shows. It is timed from its first event, so that its start does not count either.
COUNTING_AGENT = """
import os, sys, time, faust
broker, topic, count = sys.argv[1], sys.argv[2], int(sys.argv[3])
app = faust.App(topic + "-counter", broker="kafka://" + broker, web_enabled=False, topic_disable_leader=True)

@app.agent(app.topic(topic, value_serializer="json"))
async def counter(events):
    seen = 0
    async for event in events:
        seen += 1
        if seen == 1:
            print(file=sys.__stdout__, flush=True)
            started = time.process_time()
        elif seen == count:
            print("", count / (time.process_time() - started), file=sys.__stdout__, flush=True)
            os._exit(0)

faust.Worker(app, quiet=True, loglevel="warning").execute_from_commandline()
"""


@contextmanager
def counting(service: Deployment, count: int) -> Iterator[subprocess.Popen]:
    """The agent, stopped at its first event."""
    script = service.folder / "counter.py"
    script.write_text(COUNTING_AGENT)
    command = [sys.executable, script, service.tree["broker"], service.topics.events, str(count)]
    with subprocess.Popen(command, cwd=service.folder, stdout=subprocess.PIPE) as agent:
        try:
            agent.stdout.readline()
            agent.send_signal(signal.SIGSTOP)
            yield agent
        finally:
            agent.kill()


def catch_up(worker: Process, count: int) -> tuple[float, float, dict[str, float]]:
    """CPU seconds until every event is learned, and until every list is out too; and the last metrics."""
    started = worker.metrics()["process_cpu_seconds_total"]
    read = wait_for(lambda: (now := worker.metrics())["cowatch_events_total"] == count and now, 600, 0.5)
    worker.wait_until_it_says("caught up")
    done = wait_for(lambda: not (now := worker.metrics())["cowatch_lists_waiting"] and now, 600, 0.5)
    return read["process_cpu_seconds_total"] - started, done["process_cpu_seconds_total"] - started, done


def measure(address: str, count: int, videos: int) -> Row:
    with (
        tempfile.TemporaryDirectory() as folder,
        Deployment(address, Path(folder), PARTITIONS, **spread_out(0.5)) as service,
    ):
        service.send(audience(count, videos, rate=EVENTS_PER_SECOND))
        with counting(service, count // 25) as agent:
            worker = service.start()
            worker.wait_until_it_says("records to read")
            with taking_turns([worker.child, agent]):
                reading, whole, metrics = catch_up(worker, count)
            beside = float(agent.communicate(timeout=120)[0].split()[-1])  # after Faust's spinner
    ratio = count / whole / beside
    return Row(
        f"Catching up on {count:,} events over {videos:,} videos, until the last list is out",
        f"{count / whole:,.0f} events per CPU second ({count / reading:,.0f} until the last is learned)",
        f"a Faust agent that counts: {beside:,.0f}",
        ratio,
        f"≥ {TARGET}×",
        ratio >= TARGET,
        f"every event counted; {metrics['cowatch_lists_published_total']:,.0f} lists published",
    )


def main() -> None:
    cases = [(100_000, 2000)] if is_quick() else [(3_000_000, 5000), (5_000_000, 100_000)]
    with broker() as address:
        report("catch_up", [measure(address, count, videos) for count, videos in cases])


if __name__ == "__main__":
    main()
