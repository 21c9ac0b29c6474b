"""Logistic regression on the mixed table of polars_import.py, in scikit-learn.

    sklearn_table.py TABLE SPLIT

SPLIT is the folder with rgat's train_idx.npy, val_idx.npy and test_idx.npy. It prints the test accuracy and the seconds.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder, scale

# Above this many training rows rgat tries only one model, and so does this.
MOST_ROWS_WITH_TRIALS = 100_000


def encoded(table: pd.DataFrame) -> sparse.csr_matrix:
    numbers = np.column_stack([np.log1p(table.price), table.weight, pd.to_datetime(table.day).astype("int64")])
    blocks = [
        sparse.csr_matrix(scale(numbers)),
        OneHotEncoder(max_categories=256).fit_transform(table[["city", "brand"]]),
        OneHotEncoder(max_categories=1024).fit_transform(table[["seller"]]),
        CountVectorizer(max_features=2048, binary=True).fit_transform(table.tags),
        TfidfVectorizer(max_features=2048).fit_transform(table.title),
        TfidfVectorizer(max_features=2048).fit_transform(table.blurb),
    ]
    return sparse.hstack(blocks, format="csr", dtype=np.float32)


def main() -> None:
    began = time.perf_counter()
    table = pd.read_csv(sys.argv[1], engine="pyarrow")
    x, y = encoded(table), pd.factorize(table.label)[0]
    train, val, test = (np.load(Path(sys.argv[2], f"{name}_idx.npy")) for name in ("train", "val", "test"))
    penalties = (0.06, 0.25, 1) if len(train) <= MOST_ROWS_WITH_TRIALS else (0.25,)
    models = [LogisticRegression(C=c).fit(x[train], y[train]) for c in penalties]
    best = max(models, key=lambda model: model.score(x[val], y[val]))
    print(json.dumps({"accuracy": best.score(x[test], y[test]), "seconds": time.perf_counter() - began}))


if __name__ == "__main__":
    main()
