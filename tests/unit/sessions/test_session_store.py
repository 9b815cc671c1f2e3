import pytest

from moodprint.errors import MoodprintError
from moodprint.events import Revision, encode
from moodprint.sessions import session_store
from moodprint.sessions.session_log import get_log_path
from tests.support.logs import SessionBuilder


def test_summaries_of_finished_and_crashed_sessions():
    finished = SessionBuilder(start_time=1e9).add_turn("s1", 'Say "type":"turn".').add_turn("s2", "Hi.")
    finished.end_session().save_log()
    with SessionBuilder(start_time=2e9).add_turn("s1", "Testing.", seconds=5).save_log().open("ab") as file:
        file.write(b'{"type":"session.end","rea')
    get_log_path("junk").write_text("not a log")
    summaries = [(item.turns, item.ended, len(item.speakers)) for item in session_store.list_sessions()]
    assert summaries == [(1, False, 1), (2, True, 2)]
    assert session_store.list_sessions(1)[0].duration == 5.4


def test_session_references():
    older, newer = (SessionBuilder(start_time=seconds).save_log().stem for seconds in (1e9, 2e9))
    assert [session_store.find_session(text).stem for text in ("last", older, older[-8:])] == [
        newer,
        older,
        older,
    ]
    for reference, cause in [
        (older[:4], "2 sessions match"),
        (older[0], "no session"),
        ("nonesuch", "no session"),
    ]:
        with pytest.raises(MoodprintError, match=cause):
            session_store.find_session(reference)
    with pytest.raises(MoodprintError, match="is not a"):
        session_store.get_stored_path("../a")


@pytest.mark.parametrize(
    ("query", "expected_sources"),
    [
        ("CREME", ["menu.wav"]),
        ("zoe brûlée", ["menu.wav"]),
        ("the budget", ["office.wav", "menu.wav"]),
        ("“the budget”", ["office.wav"]),
        ("office", ["office.wav"]),
        ("2001-09", ["menu.wav"]),
        ("misheard", []),
        ("corrected", ["office.wav"]),
        ("neutral", []),
    ],
)
def test_search_matches_current_text_names_sources_and_dates(query, expected_sources):
    menu = SessionBuilder("menu.wav", 1e9).add_turn("s1", "The crème brûlée, on a budget.")
    menu.add_speaker("s1", "Zoë").save_log()
    office = SessionBuilder("office.wav", 2e9).add_turn("s1", "Misheard.").add_turn("s1", "The budget.")
    with office.save_log().open("ab") as file:
        file.write(encode(Revision(3, "user", text="Corrected.", seq=99)))
    assert [summary.source for summary in session_store.list_sessions(query=query)] == expected_sources
