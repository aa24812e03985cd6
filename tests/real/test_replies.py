"""What the briefing teaches, run by the real CLIs under their default settings."""

import json

import pytest
from support.scripted_model import Shell

MARKDOWN = """## Fixed `total()`

- It saves $90, or $(touch ran) `touch ran` ${HOME} **a month**; it's "cheap" & <small> \\n
# a comment? | a pipe > a file

```sh
echo {a,b} !! ~ é 🐝
```"""


@pytest.fixture
def coder(live, work, project, cli):
    live.cli("agent", "add", "coder", "--runtime", cli, "--dir", str(project))
    return work


def here(command, text=MARKDOWN):
    return Shell(f"coop {command} - <<'EOF'\n{text}\nEOF")


def test_markdown_in_a_here_document_arrives_exactly(live, project, coder):
    steps = here("say coder"), here("ask --gate money --option yes --option no"), here("reply a-1 done")
    coder("fix it", *steps, "All set.")
    said, asked = live.texts("coder")[1:3]
    assert said == MARKDOWN
    assert json.loads(asked.removeprefix("/ask "))["text"] == MARKDOWN
    assert live.json("result", "a-1")["result"] == MARKDOWN
    assert not (project / "ran").exists()


@pytest.mark.lengthy
def test_an_agent_may_read_coops_help(model, coder):
    row = coder("look around", Shell("coop --help"), Shell("coop reply --help"), "[a-1] done")
    assert "Talk in your rooms" in model.seen()
    assert "a file to hand over" in model.seen()
    assert row["outcome"] == "done"


@pytest.mark.lengthy
def test_a_file_and_the_final_messages_details_go_with_the_result(live, project, coder, tmp_path):
    (project / "report.md").write_text(MARKDOWN)
    coder("report", here("reply a-1 done --file report.md", "written"), "The cause was rounding.")
    assert live.cli("result", "a-1", "--files", "out").stdout == "written\n\nThe cause was rounding.\n"
    assert (tmp_path / "out/report.md").read_text() == MARKDOWN
