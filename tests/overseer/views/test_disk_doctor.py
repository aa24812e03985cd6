from support.outputs import finished_with_large_output

from quartermaster.disk import usage


def findings(world):
    return {finding["check"]: finding for finding in world.json("doctor", status=None)["findings"]}


def fill(path, megabytes=2):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"x" * 10**6 * megabytes)
    return path


def sizes(world):
    return {part.name: part.bytes // 10**6 for part in usage.measure(world.home) if part.bytes >= 10**6}


def test_the_largest_part_is_named_first(world):
    fill(world.path / "workspaces/shop/a-1/node_modules/big")
    assert "Largest: workspaces 2" in findings(world)["disk"]["text"]


def test_each_file_counts_once_under_its_own_part(world):
    (world.path / "coop/run/bee/stdout").hardlink_to(fill(world.path / "coop/run/bee/stdout-a-1-0123", 3))
    fill(world.path / "coop/run/bee/inbox.db"), fill(world.path / "coop/run/bee/unheard-of", 1)
    assert sizes(world) == {"job output": 3, "inboxes": 2, "other files": 1}


def test_a_link_counts_for_nothing(world, tmp_path):
    (world.path / "coop/homes/bee/link").symlink_to(fill(tmp_path / "elsewhere/big").parent)
    assert sizes(world) == {}


def test_a_part_with_too_many_files_is_not_counted_to_its_end(world, monkeypatch):
    monkeypatch.setattr(usage, "MOST_FILES", 50)
    (folder := world.path / "workspaces").mkdir()
    for number in range(60):
        (folder / str(number)).write_text("x")
    assert "workspaces at least " in findings(world)["disk"]["text"]


def test_prune_is_suggested_once_it_would_free_something(world):
    assert "prune" not in findings(world)
    finished_with_large_output(world)
    assert (findings(world)["prune"]["text"], findings(world)["prune"]["fix"][-6:]) == ("50 MB can be freed.", " prune")


def test_a_backup_from_an_upgrade_is_pointed_out(world):
    fill(world.path / "journal.db.format-5-1239cb0c")
    assert findings(world)["backups"]["text"].startswith("Backups from upgrades take 2")
