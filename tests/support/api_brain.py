"""A scripted model on loopback as the `api` brain."""

import pytest

from support.scripted_model import Call, ScriptedModel

KEY = "sk-made-up-for-tests"


@pytest.fixture(name="model")
def scripted_model():
    scripted = ScriptedModel()
    yield scripted
    scripted.close()


def use_api(world, model, provider="openai-chat", **settings):
    (world.path / "key").write_text(KEY + "\n")
    url = model.url if provider == "anthropic" else model.url + "/v1"
    world.configure_table(
        "brain", kind="api", model=f"{provider}:scripted", base_url=url, api_key="file:key", **settings
    )


def tool(name, **arguments):
    return Call(name, arguments)
