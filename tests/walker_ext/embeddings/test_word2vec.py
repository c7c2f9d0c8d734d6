import numpy as np
import pytest

from walker_ext.embeddings import word2vec


def train(vectors, sentences, *, rate, window=1, negatives=12, keep=1, table=None, register=16):
    """Every negative is the last row, unless `table` says otherwise."""
    tokens, offsets = np.concatenate(sentences, dtype=np.int32), np.cumsum([0, *map(len, sentences)])
    rows = len(vectors[0])
    table, keep = np.int32(table or [rows - 1]), np.full(rows, keep, "f")
    word2vec.train(*vectors, tokens, offsets, table, keep, window, negatives, rate, 0, register)


def obvious_step(inputs, outputs, centres, negatives, rate):
    """Raise the log likelihood. `centres` are (token, contexts); all are scored before anything moves."""
    pairs = [(token, context, 1, 1) for token, contexts in centres for context in contexts]
    pairs += [(token, one, 0, 5 / len(negatives)) for token, *_ in pairs for one in negatives]
    old_inputs, old_outputs = inputs.copy(), outputs.copy()
    for token, target, label, weight in pairs:
        move = rate * weight * (label - 1 / (1 + np.exp(-old_inputs[token] @ old_outputs[target])))
        inputs[token] += move * old_outputs[target]
        outputs[target] += move * old_inputs[token]


@pytest.mark.parametrize("register", [4, 8, 16])
@pytest.mark.parametrize(("size", "negatives"), [(16, 1), (48, 12), (208, word2vec.MAX_NEGATIVES)])
def test_training_agrees_with_its_twin(size, negatives, register):
    start = np.random.default_rng(size).normal(0, size**-0.5, (2, 9, size)).astype(np.float32)
    found, expected, rate = start.copy(), start.astype(float), 0.0005
    sentences = [[0, 1, 2, 1, 6], [7], [3, 4, -1, 5], [2, 0]]
    centres = [
        (token, [*sentence[max(at - 1, 0) : at], *sentence[at + 1 : at + 2]])
        for sentence in ([0, 1, 2, 1, 6], [3, 4], [2, 0])
        for at, token in enumerate(sentence)
    ]
    for first in range(0, len(centres), 4):
        obvious_step(*expected, centres[first : first + 4], [8] * negatives, rate)
    train(found, sentences, rate=rate, negatives=negatives, register=register)
    np.testing.assert_allclose((found - start) / rate, (expected - start) / rate, atol=0.03)


def meetings(sentences, rows, token, **options):
    """How often each row is a context of `token`, less its weight as a negative, per sentence."""
    vectors = np.zeros((2, rows, 16), np.float32)
    vectors[0, token, 0] = 1
    train(vectors, sentences, rate=1e-9, **options)
    return vectors[1, :, 0] / (len(sentences) * 0.5e-9)


@pytest.mark.parametrize("window", [3, 30])
def test_a_context_counts_less_with_distance_and_not_beyond_the_window(window):
    distance = abs(np.arange(81) - 40)
    chances = np.maximum(window + 1 - distance, 0) / window * (distance > 0)
    expected = [*chances, -5 * chances.sum()]
    np.testing.assert_allclose(meetings([np.arange(81)] * 3000, 82, 40, window=window), expected, 0.03, 0.04)


def test_negatives_are_drawn_evenly_from_the_table():
    np.testing.assert_allclose(meetings([[0, 1]] * 2000, 4, 0, table=[2, 3, 3, 3, 3]), [0, 1, -1, -4], 0, 0.1)


def test_tokens_take_part_as_often_as_they_are_kept():
    assert meetings([[0, 1]] * 4000, 3, 0, keep=0.5)[1] == pytest.approx(0.25, abs=0.03)


def test_tokens_without_company_teach_nothing():
    assert not meetings([[0], [0, -1, 1], [-1]], 3, 0).any()
