"""Texts, files and patches as downloads. Whatever they hold, a browser saves them and runs nothing."""

from urllib.parse import quote

from starlette.responses import Response

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import one_line, well_formed
from coop_substrate.rooms import result_files
from quartermaster.ledger.assignments import canonical_id
from quartermaster.ledger.steps import short_commit
from quartermaster.overseer import Overseer
from quartermaster.tools.arguments import Text
from quartermaster.views.result_files import FileRow
from quartermaster.web import changes
from quartermaster.web.assignment import AssignmentArguments, TextArguments, text_of


class FileArguments(AssignmentArguments):
    name: Text


def _attachment(name: str, content: bytes) -> Response:
    disposition = f"attachment; filename*=UTF-8''{quote(name, safe='')}"
    return Response(content, media_type="application/octet-stream", headers={"Content-Disposition": disposition})


def _load(overseer: Overseer, arguments: FileArguments) -> tuple[FileRow, bytes]:
    with overseer.ledger.reading():
        work = overseer.ledger.get(arguments.id)
    for room, file in work.files():
        if file.name == arguments.name:
            content = result_files.load(overseer.home.coop, room, file)
            return {"name": file.name, "sha256": file.sha256, "bytes": file.bytes}, content
    raise Refusal("file_missing", f'{work.id} has no file called "{one_line(arguments.name)}".')


def text(overseer: Overseer, arguments: TextArguments) -> Response:
    content = well_formed(text_of(overseer, arguments)).encode()
    return _attachment(f"{canonical_id(arguments.id)}-{arguments.part}.md", content)


def file(overseer: Overseer, arguments: FileArguments) -> Response:
    """Serve a file of a result, if it still has the digest that its agent gave."""
    return _attachment(arguments.name, _load(overseer, arguments)[1])


def patch(overseer: Overseer, arguments: changes.CommitArguments) -> Response:
    name = f"{canonical_id(arguments.id)}-{short_commit(arguments.commit)}.patch"
    return _attachment(name, changes.whole_patch(overseer, arguments))


def check_file(overseer: Overseer, arguments: FileArguments) -> FileRow:
    """Refuse as `file` would. A browser does not say why a download has failed, so the page asks."""
    return _load(overseer, arguments)[0]
