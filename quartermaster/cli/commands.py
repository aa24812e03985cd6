"""The full `qm` command, assembled from every command module."""

from quartermaster.cli import (
    agents,
    attach,
    changes,
    conversations,
    daemon,
    desk,
    digest,
    doctor,
    fleet,
    goals,
    init,
    journal,
    karma,
    landing,
    ledger,
    pause,
    permissions,
    projects,
    proofs,
    prune,
    remote,
    retire,
    reviews,
    rooms,
    schedules,
    service,
    stats,
    stuck,
    team,
    tick,
    trial,
    wait,
    watch,
    web,
    work,
)
from quartermaster.cli.frame import create_root_app
from quartermaster.cli.help_sections import SectionedGroup

app = create_root_app(cls=SectionedGroup)
for module in (init, desk, permissions, work, wait, watch, fleet, ledger, stats, team, daemon, doctor, tick, pause):
    app.add_typer(module.app)
app.add_typer(prune.app)
app.add_typer(digest.app)
app.add_typer(stuck.app)
app.add_typer(reviews.app)
app.add_typer(landing.app)
app.add_typer(changes.app)
agents.app.add_typer(attach.app)
agents.app.add_typer(retire.app)
agents.app.add_typer(conversations.app)
agents.app.add_typer(trial.app)
app.add_typer(agents.app, name="agent")
app.add_typer(projects.app, name="project")
app.add_typer(goals.app, name="goal")
app.add_typer(rooms.app, name="room")
app.add_typer(schedules.app, name="schedule")
app.add_typer(karma.app, name="karma")
app.add_typer(remote.app, name="remote")
app.add_typer(desk.notify_app, name="notify")
app.add_typer(service.app)
app.add_typer(web.app, name="web")
journal.app.add_typer(proofs.app)
app.add_typer(journal.app, name="journal")
