"""Whether a difference is more than chance."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats


def wilcoxon(first: ArrayLike, second: ArrayLike) -> float:
    """Return the two-sided p-value of the signed-rank test on paired scores: 1 if they are all equal."""
    differences = np.subtract(first, second)
    return float(stats.wilcoxon(differences).pvalue) if differences.any() else 1.0


def mean_interval(values: ArrayLike) -> tuple[float, float]:
    """Return the 95% bootstrap interval of the mean; it is the same on every run."""
    sample = np.asarray(values, float)
    if len(sample) < 2:
        return np.nan, np.nan
    result = stats.bootstrap([sample], np.mean, n_resamples=2000, batch=100, method="percentile", rng=0)
    return float(result.confidence_interval.low), float(result.confidence_interval.high)


def mean_and_deviation(values: ArrayLike, digits: int = 2) -> str:
    """Return `mean ± sample deviation`, or the mean alone for one value."""
    sample = np.asarray(values, float)
    return f"{sample.mean():.{digits}f}" + (f" ± {sample.std(ddof=1):.{digits}f}" if len(sample) > 1 else "")
