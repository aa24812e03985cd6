import pytest

from quartermaster.notify.fit import Draft, fit_digest, fit_notice

LINK = "https://desk.example/#/q-7"
ENDING = " (1) pay it (2) hold off -> qm answer q-7 N"
GATE = Draft(
    f"q-7 (bee) asks: [money] {'Is this right? ' * 100}{ENDING}", "q-7", ["pay it", "hold off"], "qm answer q-7 N", LINK
)


def within(limit):
    return lambda body: len(body) <= limit


def test_a_notice_that_fits_is_left_alone():
    assert fit_notice(GATE, within(2000)) == f"{GATE.text}\n{LINK}"


def test_a_cut_counts_what_it_left_out_and_keeps_the_ending():
    start, _, rest = fit_notice(GATE, within(300)).partition("… [")
    count, _, ending = rest.partition(" more characters]")
    assert len(start) + int(count.replace(",", "")) == pytest.approx(len(GATE.text) - len(ENDING), abs=1)
    assert ending == f"{ENDING}\nIn full: {LINK}"


@pytest.mark.parametrize("limit", [30, 100, 130, 140, 160, 250, 1024])
def test_a_gates_id_and_how_to_answer_survive_any_limit(limit):
    body = fit_notice(GATE, within(limit))
    assert len(body) <= limit
    assert body.startswith("q-7")
    assert "-> qm answer q-7 N" in body


def test_a_digest_shortens_its_lines_before_it_drops_any():
    body, shown = fit_digest([GATE] * 3, 2, LINK, within(1024))
    assert shown == 3
    assert body.count(ENDING) == 3
    assert body.endswith(f"2 assignments finished: qm assignments --all\n{LINK}")


def test_a_digest_with_no_room_for_a_line_is_a_count():
    assert fit_digest([GATE] * 3, 0, LINK, within(40)) == ("3 notices: qm inbox, or qm chat", 0)
