from functools import partial

import numpy as np
import pytest

from walker_ext.skipgram import train_offline, train_online

SIZES = [16, 32, 48, 64, 128, 208]  # unrolled and not; one block of registers and two
MASK = 2**64 - 1


class SplitMix:
    """The kernels' random numbers, so that the twin meets the same negatives."""

    def __init__(self, seed):
        self.state = self.scramble(seed)

    @staticmethod
    def scramble(value):
        value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 & MASK
        value = (value ^ value >> 27) * 0x94D049BB133111EB & MASK
        return value ^ value >> 31

    def below(self, bound):
        self.state = self.state + 0x9E3779B97F4A7C15 & MASK
        return self.scramble(self.state) % 2**32 * bound >> 32


def random_vectors(size, rows=9):
    return np.random.default_rng(size).normal(0, size**-0.5, (2, rows, size)).astype(np.float32)


def obvious_step(inputs, outputs, token, contexts, weights, negatives, odds, shift, move):
    """Raise the log likelihood. `move((row, side), gradient)` is the optimiser's change to a row."""
    chances = 1 / (1 + np.exp(shift - outputs[negatives + contexts] @ inputs[token]))
    weight = odds * sum(weights) / len(negatives)
    errors = np.append(-weight * chances[: len(negatives)], weights * (1 - chances[len(negatives) :]))
    gradient = 0
    for target, error in zip(negatives + contexts, errors, strict=True):
        gradient += error * outputs[target]
        outputs[target] += move((target, 1), error * inputs[token])
    inputs[token] += move((token, 0), gradient)


def adagrad(squares, at, gradient):
    squares[at] = 0.9999 * squares[at] + gradient @ gradient
    return 0.8 * gradient / np.sqrt(squares[at] + 0.5)


@pytest.mark.parametrize("size", SIZES[:-1])
def test_online_training_agrees_with_its_twin(size):
    inputs, outputs = random_vectors(size)
    rates = np.zeros((9, 2), np.float32)
    walks, noise = [[0, 1, 2, 3, 4], [5, 6, 5, -1, -1]], [0, 1, 2, 3, 4, 4, 5, 6, 7, 8]
    noise_rows = [[0, 6], [6, 4]]

    twin_inputs, twin_outputs, twin_rates = (array.astype(float) for array in (inputs, outputs, rates))
    for seed, (walk, (start, length)) in enumerate(zip(walks, noise_rows, strict=True)):
        random, walk = SplitMix(seed), [video for video in walk if video >= 0]
        drawn = [noise[start + random.below(length)] for _ in range(30)]
        for at, video in enumerate(walk[:-1]):
            contexts, negatives = walk[at + 1 : at + 3], drawn[6 * at : 6 * at + 12]
            weights = [1, 1 / 4][: len(contexts)]
            obvious_step(
                twin_inputs,
                twin_outputs,
                video,
                contexts,
                weights,
                negatives,
                30,
                np.log(30),
                partial(adagrad, twin_rates),
            )

    arguments = np.int32(walks), np.uint64([0, 1]), np.int32(noise), np.int64(noise_rows)
    train_online(inputs, outputs, rates, *arguments, 2)
    for found, expected in ((inputs, twin_inputs), (outputs, twin_outputs), (rates, twin_rates)):
        np.testing.assert_allclose(found, expected, atol=1e-3)


def offline(vectors, sentences, *, window=1, keep=1, rates=(0.1, 0.1)):
    """Every negative is the last row."""
    tokens, offsets = np.concatenate(sentences, dtype=np.int32), np.cumsum([0, *map(len, sentences)])
    seeds, rows = np.arange(len(sentences), dtype=np.uint64), len(vectors[0])
    train_offline(
        *vectors, tokens, offsets, seeds, np.int32([rows - 1]), np.full(rows, keep, "f"), window, *rates
    )


@pytest.mark.parametrize("size", SIZES)
def test_offline_training_agrees_with_its_twin(size):
    vectors = random_vectors(size)
    inputs, outputs = vectors.astype(float)
    for sentence, rate in (([0, 1, 2, 1], 0.1), ([3, 4], 0.06)):
        for at, token in enumerate(sentence):
            contexts, negatives = sentence[max(at - 1, 0) : at] + sentence[at + 1 : at + 2], [8] * 12
            obvious_step(
                inputs,
                outputs,
                token,
                contexts,
                [1] * len(contexts),
                negatives,
                5,
                0,
                lambda _, up, rate=rate: rate * up,
            )
    offline(vectors, [[0, 1, 2, 1], [3, 4, -1, 5]], rates=(0.1, 0.02))
    np.testing.assert_allclose(vectors, [inputs, outputs], atol=1e-3)


@pytest.mark.parametrize("window", [3, 30])
def test_a_context_counts_less_with_distance_and_not_beyond_the_window(window):
    vectors = np.zeros((2, 82, 16), np.float32)
    vectors[0, 40, 0] = 1
    offline(vectors, [np.arange(81)] * 3000, window=window, rates=(1e-9, 1e-9))
    distance = abs(np.arange(81) - 40)
    chances = np.maximum(window + 1 - distance, 0) / window * (distance > 0)
    np.testing.assert_allclose(vectors[1, :81, 0] / (3000 * 0.5e-9), chances, atol=0.04)


def test_tokens_take_part_as_often_as_they_are_kept():
    vectors = np.zeros((2, 3, 16), np.float32)
    vectors[0, 0, 0] = 1
    offline(vectors, [[0, 1]] * 4000, keep=0.5, rates=(1e-9, 1e-9))
    assert vectors[1, 1, 0] / (4000 * 0.5e-9) == pytest.approx(0.25, abs=0.03)


def test_online_scores_are_log_probabilities():
    inputs, outputs = random_vectors(16, rows=4) * np.float32(0.1)
    rates, random = np.zeros((4, 2), np.float32), np.random.default_rng(0)
    noise, chances, scores = np.int32([0, 1, 1, 1, 1, 1, 2, 2, 3, 3]), [0.1, 0.3, 0.6], []
    for _ in range(100):
        walks = np.int32([np.zeros(500), random.choice([1, 2, 3], 500, p=chances)]).T.copy()
        seeds = random.bit_generator.random_raw(500)
        train_online(inputs, outputs, rates, walks, seeds, noise, np.tile([0, 10], (500, 1)), 1)
        scores.append(outputs[1:] @ inputs[0] + np.log([0.5, 0.2, 0.2]))
    np.testing.assert_allclose(np.mean(scores[20:], axis=0), np.log(chances), atol=0.1)
