"""The dual form and its leave-one-out shortcuts, against textbook fits that numpy repeats."""

import subprocess
from collections import namedtuple

import numpy as np
import pytest
from support import BUILD

PENALTY, BIAS_PENALTY = 0.1, 3.0
Head = namedtuple("Head", "coefficients held_out intercepts scaling")


def make_problem(count, size, choices, signal=0.5):
    random = np.random.default_rng(count)
    labels = random.choice(choices, count, p=random.dirichlet([5] * choices))
    labels[: 2 * choices] = np.arange(2 * choices) % choices
    centres = signal * random.normal(size=(choices, size))
    features = (centres[labels] + random.normal(size=(count, size)) + 0.3) / np.sqrt(size)
    labels[2 * choices :: 7] = -1
    return features.astype("<f4"), labels.astype("<i4")


def run_driver(features, labels, threads=1):
    settings = *features.shape, labels.max() + 1, PENALTY, BIAS_PENALTY, threads
    command = [BUILD / "tests" / "fit_head", *map(str, settings)]
    data = features.tobytes() + labels.tobytes()
    return subprocess.run(command, input=data, capture_output=True, check=True).stdout


def fit_heads(features, labels):
    choices, count = labels.max() + 1, (labels >= 0).sum()
    heads = []
    for numbers in np.frombuffer(run_driver(features, labels), "<f8").reshape(2, -1):
        tables, intercepts, scaling = np.split(numbers, [2 * count * choices, -choices - 1])
        heads.append(Head(*tables.reshape(2, count, choices), intercepts, scaling))
    return heads


def ridge(x, y, queries):
    targets, centred = np.eye(y.max() + 1)[y], x - x.mean(0)
    scatter = centred.T @ centred + PENALTY * np.eye(x.shape[1])
    return (queries - x.mean(0)) @ np.linalg.solve(scatter, centred.T @ targets) + targets.mean(0)


def discriminant(x, y, queries):
    means = np.array([x[y == choice].mean(0) for choice in range(y.max() + 1)])
    within = x - means[y]
    weights = np.linalg.solve(within.T @ within + PENALTY * np.eye(x.shape[1]), means.T)
    return queries @ weights - (means.T * weights).sum(0) / 2


def assert_same_scores(actual, expected):
    """A constant added to all of a row's scores changes no probability."""
    actual, expected = (scores - scores.mean(1, keepdims=True) for scores in (actual, expected))
    assert np.abs(actual - expected).max() < 1e-3 * np.abs(expected).max()


@pytest.mark.parametrize("shape", [(30, 80, 2), (45, 272, 9), (460, 32, 5)])
def test_heads_and_held_out_scores_equal_those_of_refitting(shape):
    features, labels = make_problem(*shape)
    x, y = features[labels >= 0].astype(float), labels[labels >= 0]
    queries, held = features[labels < 0], range(0, len(x), 1 + len(x) // 20)
    for head, textbook in zip(fit_heads(features, labels), (ridge, discriminant), strict=True):
        scores = queries @ x.T @ head.coefficients + head.intercepts
        assert_same_scores(scores, textbook(x, y, queries))
        refitted = [textbook(np.delete(x, i, 0), np.delete(y, i), x[i]) for i in held]
        assert_same_scores(head.held_out[held], np.array(refitted))


@pytest.mark.parametrize("shape", [(60, 16, 2), (200, 32, 7)])
def test_a_scaling_is_where_its_loss_has_no_slope(shape):
    features, labels = make_problem(*shape)
    for _, scores, _, scaling in fit_heads(features, labels):
        biases, scale = scaling[:-1], scaling[-1]
        weights = np.exp(scale * scores + biases)
        excess = weights / weights.sum(1, keepdims=True) - np.eye(shape[2])[labels[labels >= 0]]
        assert scale > 0
        assert np.abs(excess.sum(0) + BIAS_PENALTY * biases).max() < 1e-2
        assert abs((excess * scores).sum() + 0.1 * scores.var(1).mean() * scale) < 1e-2


def test_a_label_cannot_be_read_back_from_its_own_absence():
    """Without features, a held-out score is lowest for the very choice that was held out."""
    labels = (np.arange(40) % 4).astype("<i4")
    head, _ = fit_heads(np.zeros((40, 16), "<f4"), labels)
    assert (head.held_out.argmin(1) == labels).all()
    assert head.scaling[-1] == 0


def test_threads_change_no_bit():
    problem = make_problem(300, 48, 3)
    assert run_driver(*problem, threads=1) == run_driver(*problem, threads=3)
