import threading

from coop_substrate.rooms.watcher import Watcher


def test_the_watcher_polls_when_notifications_fail(live, monkeypatch):
    def no_watches_left(*_, **__):
        raise OSError("OS file watch limit reached")

    monkeypatch.setattr("watchfiles.watch", no_watches_left)
    live.add("bee")
    watcher = Watcher(live.home.coop, threading.Event())
    changes = watcher.changes()
    assert next(changes) == {"bee", "desk"}
    assert next(changes) == set()
    live.say("bee", "hello")
    assert next(changes) == {"bee"}
    assert "limit reached" in watcher.polling_because
