import numpy as np
import pytest

from walker_ext.embeddings.skipgram import train_online

SIZES = [16, 32, 48, 64, 128]  # unrolled and not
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


def obvious_step(inputs, outputs, rates, token, contexts, negatives):
    """Raise the log likelihood, with negatives that weigh 30 times as much as the contexts."""
    weights = [1, 1 / 4][: len(contexts)]
    chances = 1 / (1 + np.exp(np.log(30) - outputs[negatives + contexts] @ inputs[token]))
    weight = 30 * sum(weights) / len(negatives)
    errors = np.append(-weight * chances[: len(negatives)], weights * (1 - chances[len(negatives) :]))
    gradient = 0
    for target, error in zip(negatives + contexts, errors, strict=True):
        gradient += error * outputs[target]
        outputs[target] += adagrad(rates, (target, 1), error * inputs[token])
    inputs[token] += adagrad(rates, (token, 0), gradient)


def adagrad(squares, at, gradient):
    squares[at] = 0.9999 * squares[at] + gradient @ gradient
    return 0.8 * gradient / np.sqrt(squares[at] + 0.5)


@pytest.mark.parametrize("size", SIZES)
def test_online_training_agrees_with_its_twin(size):
    inputs, outputs = random_vectors(size)
    rates = np.zeros((9, 2), np.float32)
    walks, table = [[0, 1, 2, 3, 4], [5, 6, 5, -1, -1]], [0, 1, 2, 3, 4, 4, 5, 6, 7, 8]
    table_rows = [[0, 6], [6, 4]]

    twin_inputs, twin_outputs, twin_rates = (array.astype(float) for array in (inputs, outputs, rates))
    for seed, (walk, (start, length)) in enumerate(zip(walks, table_rows, strict=True)):
        random, walk = SplitMix(seed), [video for video in walk if video >= 0]
        drawn = [table[start + random.below(length)] for _ in range(30)]
        for at, video in enumerate(walk[:-1]):
            contexts, negatives = walk[at + 1 : at + 3], drawn[6 * at : 6 * at + 12]
            obvious_step(twin_inputs, twin_outputs, twin_rates, video, contexts, negatives)

    arguments = np.int32(walks), np.uint64([0, 1]), np.int32(table), np.int64(table_rows)
    train_online(inputs, outputs, rates, *arguments, 2)
    for found, expected in ((inputs, twin_inputs), (outputs, twin_outputs), (rates, twin_rates)):
        np.testing.assert_allclose(found, expected, atol=1e-3)


def test_online_scores_are_log_probabilities():
    inputs, outputs = random_vectors(16, rows=4) * np.float32(0.1)
    rates, random = np.zeros((4, 2), np.float32), np.random.default_rng(0)
    table, chances, scores = np.int32([0, 1, 1, 1, 1, 1, 2, 2, 3, 3]), [0.1, 0.3, 0.6], []
    for _ in range(100):
        walks = np.int32([np.zeros(500), random.choice([1, 2, 3], 500, p=chances)]).T.copy()
        seeds = random.bit_generator.random_raw(500)
        train_online(inputs, outputs, rates, walks, seeds, table, np.tile([0, 10], (500, 1)), 1)
        scores.append(outputs[1:] @ inputs[0] + np.log([0.5, 0.2, 0.2]))
    np.testing.assert_allclose(np.mean(scores[20:], axis=0), np.log(chances), atol=0.1)
