"""A search for a class's name finds one class."""

import re
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parent.parent
CLASS = re.compile(r"^ *(?:cdef +)?class +_*(\w+) *[(:\[]", re.MULTILINE)  # Python's and Cython's


def test_no_two_classes_share_a_name_even_if_one_is_private():
    files = defaultdict(list)
    for pattern in "stream_app/**/*.py", "walker_ext/**/*.py", "walker_ext/**/*.pyx":
        for path in ROOT.glob(pattern):
            for name in CLASS.findall(path.read_text()):
                files[name].append(str(path.relative_to(ROOT)))
    assert {"Engine", "Tables"} <= files.keys()
    assert {name: paths for name, paths in files.items() if len(paths) > 1} == {}
