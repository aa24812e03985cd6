"""Every kind of event. A kind and its fields, once released, never change meaning; fields may be added.

Times are ISO strings here and become datetimes in the fold.
"""

# ruff: noqa: F403
from quartermaster.journal.events.agents import *
from quartermaster.journal.events.base import *
from quartermaster.journal.events.changes import *
from quartermaster.journal.events.checkpoints import *
from quartermaster.journal.events.desk import *
from quartermaster.journal.events.goals import *
from quartermaster.journal.events.karma import *
from quartermaster.journal.events.permissions import *
from quartermaster.journal.events.schedules import *
from quartermaster.journal.events.settings import *
from quartermaster.journal.events.work import *
