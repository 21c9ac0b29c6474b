"""Write metrics.json, which the tests of internal/train/task compare with. It came from scikit-learn 1.9.

python testdata/sklearn/make_metrics.py
"""

import itertools
import json
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, softmax
from sklearn import metrics

RANDOM = np.random.default_rng(0)
Case = dict[str, Any]


def quarters(values: np.ndarray) -> np.ndarray:
    """These are exact in float32, and many are equal."""
    return np.round(values * 4) / 4


def class_scores(labels: np.ndarray, probabilities: np.ndarray) -> dict[str, float]:
    answers, classes = probabilities.argmax(axis=1), probabilities.shape[1]
    scores = {
        "accuracy": metrics.accuracy_score(labels, answers),
        "macro_f1": metrics.f1_score(labels, answers, average="macro"),
        "micro_f1": metrics.f1_score(labels, answers, average="micro"),
        "log_loss": metrics.log_loss(labels, probabilities, labels=range(classes)),
    }
    if classes == 2:
        scores["auroc"] = metrics.roc_auc_score(labels, probabilities[:, 1])
        scores["average_precision"] = metrics.average_precision_score(labels, probabilities[:, 1])
    return scores


def classes(shares: list[float]) -> Case:
    labels = RANDOM.choice(len(shares), 60, p=shares)
    logits = quarters(RANDOM.normal(size=(60, len(shares))) + 1.5 * np.eye(len(shares))[labels])
    constant = np.tile(np.bincount(labels, minlength=len(shares)) / 60, (60, 1))
    case = {"task": "classes", "targets": labels[:, None], "outputs": logits}
    case |= {"scores": class_scores(labels, softmax(logits, axis=1)), "baseline": class_scores(labels, constant)}
    if len(shares) == 2:
        ones, margins = labels.sum(), logits[:, 1] - logits[:, 0]
        smoothed = np.where(labels == 1, (ones + 1) / (ones + 2), 1 / (60 - ones + 2))
        fit = minimize(lambda p: np.sum(np.logaddexp(0, p[0] * margins + p[1]) - smoothed * (p[0] * margins + p[1])), [1, 0])
        case["platt"] = fit.x
    return case


def label_scores(sets: np.ndarray, probabilities: np.ndarray) -> dict[str, float]:
    answers, both = probabilities > 0.5, sets.any(axis=0) & ~sets.all(axis=0)
    return {
        "accuracy": metrics.accuracy_score(sets, answers),
        "macro_f1": metrics.f1_score(sets, answers, average="macro", zero_division=0),
        "micro_f1": metrics.f1_score(sets, answers, average="micro", zero_division=0),
        "log_loss": metrics.log_loss(sets.ravel(), probabilities.ravel()),
        "auroc": metrics.roc_auc_score(sets[:, both], probabilities[:, both]),
        "average_precision": metrics.average_precision_score(sets[:, both], probabilities[:, both]),
    }


def labels() -> Case:
    sets = (RANDOM.random((50, 4)) < [0.6, 0.35, 0.1, 0]).astype(int)
    logits = quarters(RANDOM.normal(size=sets.shape) + 2 * sets - 1)
    baseline = label_scores(sets, np.tile(sets.mean(axis=0), (50, 1)))
    for name in ("accuracy", "macro_f1", "micro_f1"):
        baseline[name] = max(label_scores(sets, np.tile(one, (50, 1)))[name] for one in itertools.product((0, 1), repeat=4))
    return {
        "task": "multilabel",
        "targets": sets,
        "outputs": logits,
        "scores": label_scores(sets, expit(logits)),
        "baseline": baseline,
    }


def values() -> Case:
    """The model's output is in units of 8 from 100."""
    truth = quarters(100 + 8 * RANDOM.lognormal(size=40))
    outputs = quarters((truth - 100) / 8 + RANDOM.normal(size=40))
    mae, rmse, ones = metrics.mean_absolute_error, metrics.root_mean_squared_error, np.ones(40)
    scores = {"mae": mae(truth, 100 + 8 * outputs), "rmse": rmse(truth, 100 + 8 * outputs)}
    baseline = {"mae": mae(truth, np.median(truth) * ones), "rmse": rmse(truth, truth.mean() * ones)}
    return {"task": "regression", "targets": truth[:, None], "outputs": outputs[:, None], "scores": scores, "baseline": baseline}


def main() -> None:
    cases = [classes([0.8, 0.2]), classes([0.5, 0.3, 0.15, 0.05, 0]), labels(), values()]
    lines = (json.dumps(case, default=np.ndarray.tolist, separators=(",", ":")) for case in cases)
    Path(__file__).with_name("metrics.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")


if __name__ == "__main__":
    main()
