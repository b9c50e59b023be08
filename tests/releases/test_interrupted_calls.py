"""A daemon that has no `cancel` ends a wait when its connection is half closed."""

import tensord
from support.pausing import interrupt, paused


def test_a_wait_is_withdrawn_and_an_answer_kept(release, start_daemon):
    daemon = start_daemon(build=release.build)
    with tensord.connect(daemon.address) as td:
        interrupt(lambda: td.take("sum"))
        assert td.accumulate("sum", 5) == 1
        with paused(daemon):
            interrupt(lambda: td.take("sum"))
        assert td.info("sum")["size"] == 0
        assert td.take("sum", timeout=0) == {"count": 1, "value": 5}
