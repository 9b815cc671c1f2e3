"""Recomputes the emotions and footprints that a correction affects, and only those."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise

from msgspec import UNSET

from moodprint.events import Burst, Footprint, Revision, Turn
from moodprint.footprints.rescoring import SessionRescorer
from moodprint.footprints.tracker import RECENT_TURN_COUNT
from moodprint.sessions.revision_index import RevisionIndex

CONTEXT_ENTRY_COUNT = 2 * RECENT_TURN_COUNT  # replayed before a changed entry, and recomputed after it

type SpeakerHistories = dict[str, list[Turn | Burst]]


def rescore_changed_text(
    rescorer: SessionRescorer,
    old_entries: dict[int, Turn | Burst],
    entries: list[Turn | Burst],
    revisions: RevisionIndex,
) -> Iterator[Revision]:
    """Yield a model revision of `words` and `emotion` for each turn that is new or has new text."""
    for index, turn in enumerate(entries):
        if not isinstance(turn, Turn) or turn.text == getattr(old_entries.get(turn.seq), "text", None):
            continue
        context = entries[max(0, index - RECENT_TURN_COUNT) : index + 1]
        fixed_seqs = {entry.seq for entry in context if revisions.is_set_by_user(entry.seq, "emotion")}
        rescored, _ = rescorer.rescore_entries(context, fixed_seqs)[-1]
        assert isinstance(rescored, Turn)
        emotion = UNSET if turn.seq in fixed_seqs else rescored.emotion
        yield Revision(turn.seq, "model", words=rescored.words, emotion=emotion)


def recompute_footprints(
    rescorer: SessionRescorer, old_histories: SpeakerHistories, histories: SpeakerHistories
) -> dict[int, Footprint]:
    """Return the footprint by `seq` for each entry whose speaker's recent history has changed."""
    footprints: dict[int, Footprint] = {}
    for speaker, history in histories.items():
        old_pairs = {
            pair[1].seq: pair for pair in pairwise([None, *old_histories.get(speaker, [])]) if pair[1]
        }
        is_stale = [False] * len(history)
        for index, pair in enumerate(pairwise([None, *history])):
            if old_pairs.get(history[index].seq) != pair:
                end_index = min(index + CONTEXT_ENTRY_COUNT, len(history))
                is_stale[index:end_index] = [True] * (end_index - index)
        for is_stale_run, run in groupby(range(len(history)), is_stale.__getitem__):
            if is_stale_run:
                indices = list(run)
                context = history[max(0, indices[0] - CONTEXT_ENTRY_COUNT) : indices[-1] + 1]
                pairs = list(zip(context, rescorer.compute_footprints(context), strict=True))
                footprints |= {
                    entry.seq: footprint for entry, footprint in pairs[-len(indices) :] if footprint
                }
    return footprints


def group_by_speaker(entries: Iterable[Turn | Burst]) -> SpeakerHistories:
    histories = defaultdict(list)
    for entry in entries:
        if entry.speaker is not None:
            histories[entry.speaker].append(entry)
    return histories
