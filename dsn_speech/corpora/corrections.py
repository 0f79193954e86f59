"""Adding to a recording's labels what the user changed or checked among our guesses."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from dsn_speech.core.records import Segment, Utterance
from dsn_speech.corpora.findings import Log
from dsn_speech.corpora.label_files import LabelFile
from dsn_speech.corpora.spans import Spans
from dsn_speech.formats.tiers import Tier

_NO_RECORD = (
    "files have a predicted tier but no record of our guesses, so corrections made there are not "
    "used. Copy them into your own tier, or make them in a new file from `fill`"
)


def with_corrections(
    transcribed: Sequence[Utterance], corrections: Sequence[Segment], log: Log
) -> list[Utterance]:
    """Each of one recording's utterances gets those that lie in it, which must be in order."""
    middles = [s.middle for s in corrections]
    unused = set(range(len(corrections)) if transcribed else ())
    utterances = []
    for u in transcribed:
        places = range(bisect_left(middles, u.start), bisect_left(middles, u.end))
        own = (corrections[place] for place in places if place in unused)
        inside = tuple(replace(s, start=max(s.start, u.start), end=min(s.end, u.end)) for s in own)
        unused.difference_update(places)
        transcript = u.transcript and replace(u.transcript, corrections=inside)
        utterances.append(replace(u, transcript=transcript))
    for place in sorted(unused):
        where = f"{transcribed[0].source.path} at {corrections[place].start:.2f} s"
        log.count("corrections lie outside their transcript's utterances, and are left out", where)
    return utterances


class Corrections:
    """Counts them over a corpus. `joined` has each recording's."""

    def __init__(self) -> None:
        self.joined: dict[Path, list[Segment]] = defaultdict(list)
        self._counts: Counter[str] = Counter()

    def added_to(
        self, tiers: Sequence[Tier], files: Iterable[LabelFile], recording: Path, log: Log
    ) -> list[Tier]:
        """The user's own `tiers` come first, and then each of the `files` in turn."""
        if any(tier.is_predicted for tier in tiers):
            return list(tiers)
        own = [s for tier in tiers if not tier.by_aligner for s in tier.segments if s.label]
        added = self.joined[recording]
        for file in files:
            guesses = file.guesses
            if guesses.tier_names:
                taken = Spans.of(own + added)
                changed, checked, untouched = map(
                    taken.outside, (guesses.changed, guesses.checked, guesses.untouched)
                )
                self._counts.update(
                    changed=len(changed), checked=len(checked), untouched=len(untouched)
                )
                added += changed + checked
            elif any(tier.is_predicted for tier in file.grid.tiers):
                log.count(_NO_RECORD, str(file.path))
        if not added:
            return list(tiers)
        corrected = Spans.of(added)
        kept = [replace(tier, segments=corrected.outside(tier.segments)) for tier in tiers]
        if len(kept) == 1:
            return [replace(kept[0], segments=(*kept[0].segments, *added))]
        return [*kept, Tier("", 0.0, 0.0, tuple(added))]  # Whose speech it is, is not known.

    def note(self, log: Log) -> None:
        if counts := self._counts:
            log.note(
                f"Of the predicted labels, {counts['changed']} were changed and "
                f"{counts['checked']} checked, and join yours. {counts['untouched']} untouched "
                "guesses are left out."
            )
