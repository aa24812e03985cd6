import pytest
from support.real_clis import configure_clis
from support.scripted_model import ScriptedModel
from support.sealed import bring_loopback_up


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


@pytest.fixture
def model(project, monkeypatch):
    bring_loopback_up()
    scripted = ScriptedModel()
    for name, value in configure_clis(scripted.url, project).items():
        monkeypatch.setenv(name, value)
    yield scripted
    scripted.close()


@pytest.fixture(params=["claude", "codex"])
def cli(request):
    return request.param


@pytest.fixture
def work(live, model):
    """Delegate to `coder`, run it through these steps of the model, and return the row."""

    def work(request, *steps):
        model.steps[:] = steps
        id = live.ask(request, agent="coder")
        live.run_once("coder")
        return live.row(id)

    return work
