import json
import threading

import pytest
from support.world import eventually

from coop_substrate.runner.nick_lock import runner_lock, take_nick
from coop_substrate.system.files import is_locked


@pytest.mark.slow
def test_a_runner_starts_though_somebody_is_slow_in_looking_whether_there_is_one(live):
    live.add_program("bee", "true")
    live.run_once("bee")
    with open(runner_lock(live.home.coop, "bee").path) as looker:
        assert not is_locked(looker.fileno())
        threading.Timer(0.3, looker.close).start()
        take_nick(live.home.coop, "bee", "a test").release()
        assert looker.closed


@pytest.mark.slow
def test_a_second_runner_is_refused_and_the_holder_is_named(live):
    live.add_program("bee", "true")
    first = live.start("coop", "run", "bee")
    eventually(lambda: "Running" in first.log.read_text())
    refused = json.loads(live.run("coop", "run", "BEE", "--once", "--json", status=1).stdout)
    assert refused["code"] == "nick_in_use"
    assert f"process {first.pid}" in refused["reason"]
