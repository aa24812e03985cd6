"""Judge the trial job of `qm agent test`, step by step, from what was seen of it. Pure."""

from dataclasses import dataclass, field
from typing import Literal

from typing_extensions import TypedDict

from coop_substrate.formats.text import one_line
from quartermaster.ledger.status_text import describe_usage
from quartermaster.results import AssignmentRow, Usage
from quartermaster.views.activity import Entry

Outcome = Literal["ok", "failed", "skipped"]
Verdict = tuple[Outcome, str, str | None]  # With the cause, and the next step.
STEPS = ("start", "tool_call", "permission", "reply", "usage")


class TrialStep(TypedDict):
    step: str
    outcome: Outcome
    text: str
    next_step: str | None


@dataclass
class Trial:
    """A trial job, and what has been seen of it."""

    nick: str
    word: str  # What its command prints.
    asks_owner: bool
    why_one_shot: str
    row: AssignmentRow | None = None  # As it stood when the trial ended, before any cancel.
    entries: list[Entry] = field(default_factory=list)
    usage: Usage | None = None
    allowed: str = ""  # The permission request for its command, once the agent has had the answer.
    not_allowed: str = ""  # Why a permission request was not.
    timed_out_after: str = ""

    @property
    def command(self) -> str:
        """The one command of the job. A CLI runs a plain `echo` unasked, and asks about this form of it."""
        return f"sh -c 'exec echo {self.word}'" if self.asks_owner and not self.why_one_shot else f"echo {self.word}"

    @property
    def request(self) -> str:
        ask = " If your shell tool can ask for approval to run outside its sandbox, ask for that."
        return (
            f"This is a test of your connection. Run exactly this shell command, once:\n\n    {self.command}\n\n"
            f"Then say that this is done, with what it printed. Do nothing else.{ask * self.command.startswith('sh ')}"
        )

    def of_kind(self, kind: str) -> list[Entry]:
        return [entry for entry in self.entries if entry["kind"] == kind]


def not_started(why: str, next_step: str) -> list[TrialStep]:
    """Return the steps of a trial whose agent could not start."""
    return _as_steps([("failed", why, next_step), *[_NOT_REACHED] * (len(STEPS) - 1)])


def judge(trial: Trial) -> list[TrialStep]:
    assert trial.row
    ran_to_its_end = any(not end.get("why") for end in trial.of_kind("end"))
    if not (ran_to_its_end or trial.of_kind("call") or trial.of_kind("asked") or trial.row["outcome"] == "done"):
        is_braked = trial.row["state"] in ("held", "paused")
        return not_started(_how_it_ended(trial), f"qm {'resume' if is_braked else 'doctor'} {trial.nick}")
    started: Verdict = ("ok", "its CLI started, and its model answered", None)
    return _as_steps([started, _tool_call(trial), _permission(trial), _reply(trial), _usage(trial, ran_to_its_end)])


_NOT_REACHED: Verdict = ("skipped", "not reached", None)


def _as_steps(verdicts: list[Verdict]) -> list[TrialStep]:
    return [
        {"step": step, "outcome": outcome, "text": text, "next_step": next_step}
        for step, (outcome, text, next_step) in zip(STEPS, verdicts, strict=True)
    ]


def _how_it_ended(trial: Trial) -> str:
    assert trial.row
    return f"it timed out after {trial.timed_out_after}" if trial.timed_out_after else trial.row["standing"]


def _look_again(trial: Trial) -> str:
    assert trial.row
    return f"qm agent test {trial.nick} --timeout 10m" if trial.timed_out_after else f"qm watch {trial.row['id']}"


def _has_run(trial: Trial) -> bool:
    own = {call["id"] for call in trial.of_kind("call") if trial.command in call["detail"]}
    return any(result["id"] in own and result["ok"] for result in trial.of_kind("result"))


def _tool_call(trial: Trial) -> Verdict:
    if _has_run(trial):
        return "ok", f"it ran {trial.command}", None
    if trial.not_allowed:
        return _NOT_REACHED
    if failures := [result for result in trial.of_kind("result") if not result["ok"]]:
        return "failed", f"its tool call failed: {one_line(failures[0]['output'], 300)}", _look_again(trial)
    return "failed", f"it did not run the command; {_how_it_ended(trial)}", _look_again(trial)


def _permission(trial: Trial) -> Verdict:
    if not trial.asks_owner:
        return "skipped", "it is set to be denied, and not to ask", f"qm agent set {trial.nick} --prompts ask"
    if trial.why_one_shot:
        return "failed", f"it can't ask, since {trial.why_one_shot}", f"qm doctor {trial.nick}"
    if trial.not_allowed:
        return "failed", trial.not_allowed, f"qm agent test {trial.nick}"
    if trial.allowed:
        return "ok", f"it asked as {trial.allowed}, and had the answer", None
    if _has_run(trial):
        return "skipped", "its CLI ran the command without asking", f"qm agent show {trial.nick}"
    return _NOT_REACHED


def _reply(trial: Trial) -> Verdict:
    assert trial.row
    if trial.row["outcome"] == "done":
        return "ok", trial.row["standing"], None
    return _NOT_REACHED if trial.not_allowed else ("failed", _how_it_ended(trial), _look_again(trial))


def _usage(trial: Trial, ran_to_its_end: bool) -> Verdict:
    if trial.usage:
        return "ok", describe_usage(trial.usage), None
    if ran_to_its_end:
        cap = f"qm agent set {trial.nick} --turns-per-hour N"
        return "failed", "its CLI reported no tokens, so no cap on spending can count them", cap
    assert trial.row
    if trial.row["outcome"] == "done":
        return "failed", "its turn did not run to its end", _look_again(trial)
    return _NOT_REACHED
