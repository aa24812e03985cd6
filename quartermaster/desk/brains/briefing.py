"""What a model brain is given for one run, whether through a CLI or an API."""

from dataclasses import dataclass

from quartermaster.desk.brains.toolbox import BrainTurn


@dataclass(frozen=True)
class Briefing:
    """The input of one model run: its instructions, its prompt and the message being handled."""

    charter: str
    prompt: str
    turn: BrainTurn
