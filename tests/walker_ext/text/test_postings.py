"""The text kernel against a slow twin made of dictionaries."""

import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_app.events import CatalogRecord
from stream_app.model.catalog.text_index import TextIndex
from walker_ext.text.postings import offer

WORDS = ["cat", "dog", "fox", "owl", "elk", "bee", "cooking", "cookies", "cookin", "walrus"]
words = st.lists(st.sampled_from(WORDS), max_size=4)
records = st.builds(
    CatalogRecord,
    video_id=st.just("v"),
    title=words.map(" ".join),
    tags=words.map(tuple),
    description=words.map(" ".join),
)


def slow_vectors(documents):
    def weights(record):
        squares = Counter()
        for word in record.title.split():
            squares[word[:5]] += 1
        for tag in record.tags:
            squares[tag] += 2**2
        for word in record.description.split():
            squares[word[:5]] += 0.4**2
        return {term: math.sqrt(square) for term, square in squares.items()}

    weighted = {slot: weights(record) for slot, record in documents.items()}
    counts = Counter(term for terms in weighted.values() for term in terms)
    for terms in weighted.values():
        for term in terms:
            terms[term] *= math.log((len(documents) + 1) / counts[term]) + 2
        norm = math.hypot(*terms.values())
        terms.update({term: weight / norm for term, weight in terms.items()})
    return weighted


def slow_cosines(documents):
    vectors = slow_vectors(documents)
    cosines = {
        (a, b): sum(weight * vectors[b].get(term, 0) for term, weight in vectors[a].items())
        for a in vectors
        for b in vectors
        if a != b
    }
    return {pair: cosine for pair, cosine in cosines.items() if cosine >= 0.01}


def cosines_in(index, slots):
    slots = np.array(slots, np.int32)
    rows = index.rows_of(slots)
    index.documents["offered"][rows] = True
    matches = index.match(rows)
    return {
        (int(slots[i]), int(index.documents["slot"][matches.rows[i, j]])): float(matches.onward[i, j])
        for i, j in np.argwhere(matches.rows >= 0)
    }


@given(st.lists(st.tuples(st.integers(0, 15), st.none() | records), max_size=40))
def test_cosines_are_exact_and_within_an_owner_after_any_additions_and_removals(changes):
    index, documents = TextIndex(10_000), [{}, {}]
    owners = [index.new_owner(), index.new_owner()]
    for slot, record in changes:
        slots = np.array([slot], np.int32)
        if documents[slot % 2].pop(slot, None):
            index.remove(index.rows_of(slots))
        if record:
            index.add(owners[slot % 2], slots, [record])
            documents[slot % 2][slot] = record
    expected = slow_cosines(documents[0]) | slow_cosines(documents[1])
    assert cosines_in(index, [*documents[0], *documents[1]]) == pytest.approx(expected, abs=1e-5)


def test_rare_terms_are_still_found_after_the_table_has_grown_and_lost_half():
    index, slots = TextIndex(10_000), np.arange(6000, dtype=np.int32)
    index.add(index.new_owner(), slots, [CatalogRecord(video_id="v", tags=(f"t{s // 2}",)) for s in slots])
    index.remove(index.rows_of(slots[slots % 4 < 2]))
    kept = slots[slots % 4 >= 2].tolist()
    assert set(cosines_in(index, kept)) == {(slot, slot ^ 1) for slot in kept}


@given(st.lists(st.text(max_size=30), min_size=3, max_size=3))
def test_any_text_is_the_same_as_itself(texts):
    index = TextIndex(10_000)
    record = CatalogRecord(video_id="v", title=f"a {texts[0]}", tags=(texts[1],), description=texts[2])
    index.add(index.new_owner(), np.arange(2, dtype=np.int32), [record, record])
    assert cosines_in(index, [0, 1]) == pytest.approx({(0, 1): 1, (1, 0): 1}, abs=1e-5)


def test_a_description_of_more_words_than_are_read_leaves_the_next_record_whole():
    index = TextIndex(10_000)
    many = "".join(map(chr, range(0x4E00, 0x4E00 + 5000)))
    texts = [(many, many), ("red fox", ""), ("red fox", "")]
    batch = [CatalogRecord(video_id="v", title=title, description=text) for title, text in texts]
    index.add(index.new_owner(), np.arange(3, dtype=np.int32), batch)
    assert cosines_in(index, [0, 1, 2]) == pytest.approx({(1, 2): 1, (2, 1): 1})


@given(st.lists(st.integers(0, 7), max_size=20), st.randoms())
def test_offers_keep_a_row_sorted_and_free_of_repeats(slots, random):
    offers = np.array(random.sample(range(1, 100), len(slots)), np.float32)
    neighbors, scores = np.full((1, 4), -1, np.int32), np.zeros((1, 4), np.float32)
    offer(neighbors, scores, np.zeros(len(slots), np.int32), np.array(slots, np.int32), offers)
    row = {}
    for slot, score in zip(slots, offers, strict=True):
        row = dict(sorted((row | {slot: score}).items(), key=lambda item: -item[1])[:4])
    assert neighbors[0].tolist() == [*row, *[-1] * (4 - len(row))]
    assert scores[0, : len(row)].tolist() == list(row.values())
