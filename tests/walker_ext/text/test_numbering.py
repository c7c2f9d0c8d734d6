import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from walker_ext.text.numbering import IdNumbering


@given(st.lists(st.lists(st.text("07aé🎬 ", max_size=3))))
@example([list(map(str, range(size))) for size in (1, 200_000, 300_000)])  # some share all bits of their hash
def test_ids_are_numbered_as_a_dict_would(batches):
    numbering, twin = IdNumbering(), {}
    for ids in batches:
        assert numbering.number(ids).tolist() == [twin.setdefault(one, len(twin)) for one in ids]
    assert numbering.ids() == list(twin)


def test_an_id_with_a_nul_is_refused():
    with pytest.raises(ValueError, match="NUL"):
        IdNumbering().number(["a\0b"])
