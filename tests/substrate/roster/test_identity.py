from concurrent.futures import ThreadPoolExecutor


def test_a_member_met_by_many_at_once_gets_one_secret(world):
    root = world.home.coop
    for nick in (f"new-{number}" for number in range(10)):
        with ThreadPoolExecutor(6) as threads:
            list(threads.map(root.issue_secret, [nick] * 6))
        assert root.secrets_for_checking(nick) == [root.secret_for_posting(nick)]
