import numpy as np
import pytest

from stream_app.model.embeddings.trainers import GensimTrainer, KernelTrainer, SkipGramWeights, WalkBatch
from stream_app.model.threads import Threads

pytestmark = pytest.mark.parametrize(
    "kind", [KernelTrainer, pytest.param(GensimTrainer, marks=pytest.mark.gensim)]
)


class Model:
    def __init__(self, trainer, videos, table=None, size=32):
        self.trainer = trainer
        self.random = np.random.default_rng(0)
        self.inputs = ((self.random.random((videos, size)) - 0.5) / size).astype(np.float32)
        self.outputs = np.zeros_like(self.inputs)
        self.rates = np.zeros((videos, 2), np.float32)
        self.table = np.array(range(videos) if table is None else table, np.int32)

    def train(self, walks, table_rows=None, times=1):
        walks = np.array(walks, np.int32)
        rows = np.zeros((len(walks), 2), np.int64) + (table_rows or (0, len(self.table)))
        for _ in range(times):
            seeds = self.random.integers(2**64, size=len(walks), dtype=np.uint64)
            self.trainer.train(
                SkipGramWeights(self.inputs, self.outputs, self.rates),
                WalkBatch(walks, seeds, self.table, rows),
            )

    def scores(self, video):
        return self.outputs @ self.inputs[video] + np.log(np.bincount(self.table) / len(self.table))


@pytest.mark.parametrize(("threads", "size"), [(1, 16), (1, 256), (2, 32)])
def test_an_episode_leads_to_the_next_ones_and_not_to_the_last(kind, threads, size):
    model = Model(kind(2, Threads(threads)), 30, size=size)
    model.train([range(first, first + 5) for first in range(26)] * 25, times=4)
    for episode in range(1, 26):
        assert set(np.argsort(-model.scores(episode))[:2]) == {episode + 1, episode + 2}


def test_scores_follow_the_walks_whatever_the_table(kind):
    model = Model(kind(1, Threads(1)), 5, table=[0, 1, 2, 2, 2, 3, 3, 3, 3, 3, 3, 3, 3, 3, 4])
    walks = np.column_stack([np.zeros(300), model.random.choice([1, 2, 3], 300, p=[0.1, 0.3, 0.6])])
    scores = []
    for _ in range(40):
        model.train(model.random.permutation(walks))
        scores.append(model.scores(0))
    assert np.argsort(-np.mean(scores[10:], axis=0))[:3].tolist() == [3, 2, 1]


def test_a_new_habit_overtakes_an_old_one(kind):
    model = Model(kind(1, Threads(1)), 10)
    model.train([[0, 1]] * 5000)
    assert model.scores(0).argmax() == 1
    model.train([[0, 2]] * 300)
    assert model.scores(0).argmax() == 2


def test_two_videos_stay_finite_and_lead_to_each_other(kind):
    model = Model(kind(1, Threads(1)), 2)
    model.train([[0, 1, 0, 1, 0]] * 5000)
    assert abs(model.inputs).max() < 10
    assert [model.scores(0).argmax(), model.scores(1).argmax()] == [1, 0]


def test_nothing_crosses_between_publishers(kind):
    alone, shared = Model(kind(2, Threads(1)), 9), Model(kind(2, Threads(1)), 9)
    untouched = alone.inputs[6:].copy()
    for model, others in ((alone, [3, -1, -1]), (shared, [3, 4, 5])):
        model.train([[0, 1, 2], others] * 20, [(0, 3), (3, 3)] * 20)
    assert alone.outputs[:3].any()
    assert shared.outputs[3:6].any()
    assert (alone.inputs[:3] == shared.inputs[:3]).all()
    assert (alone.outputs[:3] == shared.outputs[:3]).all()
    assert (shared.inputs[6:] == untouched).all()
    assert not shared.outputs[6:].any()


def test_walks_with_no_step_or_no_negatives_teach_nothing(kind):
    model = Model(kind(2, Threads(1)), 3)
    model.train(np.empty((0, 5)))
    model.train([[0, -1, -1], [-1, -1, -1]])
    model.train([[0, 1, 2]], (0, 0))
    assert not model.outputs.any()
