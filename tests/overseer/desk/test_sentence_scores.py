"""The rules on whole sentences in a busy office, judged by what they do."""

from collections import Counter
from pathlib import Path

import pytest
from support import sentence_scores


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    sentence_scores.make_office(path := tmp_path_factory.mktemp("sentences") / "office")
    return path


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["unseen_sentences.tsv", pytest.param("fitted_sentences.tsv", marks=pytest.mark.lengthy)]
)
def test_no_sentence_leads_to_a_wrong_action_and_most_are_right_at_once(office, name):
    rows = sentence_scores.read(Path(__file__).with_name(name))
    verdicts = {row["sentence"]: sentence_scores.score(office, row)[0] for row in rows}
    assert [sentence for sentence, verdict in verdicts.items() if verdict == "wrong action"] == []
    assert Counter(verdicts.values())["right"] >= 0.7 * len(verdicts)


@pytest.mark.parametrize(
    ("effects", "confirm", "verdict"),
    [("pause ops", "", "right"), ("pause all", "", "wrong action"), ("pause ops", "yes", "wrong action")],
)
def test_the_score_tells_a_wrong_action_from_a_right_one(office, effects, confirm, verdict):
    row = {"sentence": "pause ops", "effects": effects, "confirm": confirm, "shows": ""}
    assert sentence_scores.score(office, row)[0] == verdict
