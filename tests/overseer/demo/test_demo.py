import pytest


@pytest.mark.slow
def test_the_demo_tells_its_whole_story(live):
    output = live.run("qm", "demo").stdout
    for part in (
        "78498 primes",
        "chased",
        "to Celsius or to Kelvin?",
        "not picked up",
        "Known agents",
        "journal verifies",
    ):
        assert part in output
