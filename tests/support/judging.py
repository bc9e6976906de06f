"""What the live judges have in common: the verdict on one figure, and the score of a run."""

from typing import NamedTuple, Optional


class Verdict(NamedTuple):
    vo: Optional[str]  # None for the CE
    published: Optional[int]
    started: int
    wait: Optional[int] = None  # the published estimate

    @property
    def exact(self):
        return self.published == self.started

    @property
    def too_high(self):
        return self.published is not None and self.published > self.started

    @property
    def false_zero(self):
        return self.wait == 0 and not self.started


def score(verdicts):
    with_starts = [each for each in verdicts if each.started]
    return (
        f"{len(verdicts)} figures: {_exact(verdicts)} exact; "
        f"of the {len(with_starts)} where jobs started, {_exact(with_starts)} exact; "
        f"{sum(each.too_high for each in verdicts)} too high; "
        f"{sum(each.false_zero for each in verdicts)} false waits of 0"
    )


def _exact(verdicts):
    exact = sum(each.exact for each in verdicts)
    return f"{exact} ({exact / len(verdicts):.0%})" if verdicts else "0"
