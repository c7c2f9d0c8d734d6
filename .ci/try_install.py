"""Runs the demo and its console from the environment of this Python, as a user who installed it would."""

import json
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import urljoin
from urllib.request import urlopen

import stream_app
from stream_app.streaming.kafka.local_broker import HOST, free_port

assert Path(stream_app.__file__).is_relative_to(sys.prefix), "this is not an installed copy"
address = f"{HOST}:{free_port()}"
console = f"http://{address}/"
command = [Path(sys.executable).with_name("cowatch"), "demo", "--serve", "--http", address]
with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
    try:
        assert demo.stdout
        finding = next(line for line in demo.stdout if line.startswith("=>"))
        assert "Episode 2 leads to episode 3" in finding, finding
        parts = re.findall(r'(?:src|href)="([^":#]+\.(?:js|css))"', urlopen(console).read().decode())
        assert parts and all(urlopen(urljoin(console, part)).read() for part in parts)
        answer = json.load(urlopen(f"{console}v1/recommendations?watched=s01e01&watched=s01e02"))
        assert answer["neighbors"][0]["video_id"] == "s01e03", answer
        assert urlopen(f"{console}player/cowatch.js").read()
        assert b"ftyp" in urlopen(f"{console}player/media/s01e01.mp4").read(8)
    finally:
        demo.terminate()
        demo.communicate()
assert demo.returncode == 0, f"the demo exited with {demo.returncode}"
print(f"The demo, its console and its player run from {sys.prefix}")
