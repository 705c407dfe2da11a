"""The record of which checks ran, and the note that states it."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

from effect_widgets.effects.diagnostics.detector import CheckSkippedError
from effect_widgets.prediction.session import RESTART_ERRORS
from effect_widgets.results.findings import Finding, FindingKind
from effect_widgets.validation import format_list

_MAX_LISTED_FEATURES = 6
_MAX_ERROR_LENGTH = 200


class CheckLog:
    """The checks that ran on each feature, and the reason for each that could not."""

    def __init__(self) -> None:
        self._completed_kinds: set[FindingKind] = set()
        self._skipped_names: defaultdict[tuple[FindingKind, str], list[Hashable]] = defaultdict(list)
        """The features for each kind and reason."""
        self._error_reasons: dict[type, str] = {}
        """The reason for each type of error. Messages differ by feature, so only the first is quoted."""

    def run_check(
        self, kind: FindingKind, feature_names: Sequence[Hashable], detect: Callable[[], list[Finding]]
    ) -> list[Finding]:
        """Return the findings of ``detect``. If it raises, record the reason and return none."""
        try:
            findings = detect()
        except RESTART_ERRORS:
            raise
        except CheckSkippedError as error:
            reason = str(error)
        except Exception as error:  # A model may reject the values of one feature, which leaves the others valid.
            reason = self._error_reasons.setdefault(type(error), _format_error(error))
        else:
            self._completed_kinds.add(kind)
            return findings
        self._skipped_names[kind, reason] += feature_names
        return []

    def list_completed_kinds(self, kinds: Sequence[FindingKind]) -> list[FindingKind]:
        """Return those of ``kinds`` that were checked for at least one feature."""
        return [kind for kind in kinds if kind in self._completed_kinds]

    def describe_omissions(self) -> list[str]:
        """Return a sentence for each reason that a check did not run."""
        kinds_by_cause: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for (kind, reason), names in self._skipped_names.items():
            subject = ""
            if kind in self._completed_kinds or len(names) == 1:
                subject = f" for {format_list(names, _MAX_LISTED_FEATURES)}"
            kinds_by_cause[subject, reason].append(kind)
        return [
            f"Could not check {join_words(kinds, 'or')}{subject}: {reason}."
            for (subject, reason), kinds in kinds_by_cause.items()
        ]


def _format_error(error: Exception) -> str:
    first_sentence = str(error).strip().split("\n")[0].split(". ")[0]
    return f"it raised {type(error).__name__} (first message: {first_sentence[:_MAX_ERROR_LENGTH].rstrip('.')})"


def join_words(words: Sequence[str], conjunction: str) -> str:
    """Join ``words`` with commas, and with ``conjunction`` before the last."""
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
