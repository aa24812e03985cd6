"""The owner's actions as plain functions of an overseer, each through the registry."""

from quartermaster.desk import conversation
from quartermaster.tools import registry
from quartermaster.tools.action import Context
from quartermaster.tools.principal import OWNER


def does(overseer, action, /, **given):
    return registry.call(Context(overseer, OWNER, conversation), action, given)


def accept(overseer, id):
    return does(overseer, "accept", id=id)


def cancel(overseer, id):
    return does(overseer, "cancel", id=id)


def reassign(overseer, id, agent):
    return does(overseer, "reassign", id=id, agent=agent)


def answer(overseer, id, text):
    return does(overseer, "answer", id=id, text=text)


def fund(overseer, amount, *, commons, key):
    return does(overseer, "karma_fund", amount=amount, commons=commons, key=key)


def pay_cost(overseer, amount, purpose, key):
    return does(overseer, "karma_spend", amount=amount, purpose=purpose, key=key)


def ship(overseer, unit, value, by):
    return does(overseer, "karma_ship", unit=unit, value=value, by=by)
