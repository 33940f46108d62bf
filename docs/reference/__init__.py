"""The reference pages, which `make docs` writes from the source."""

from docs.reference.commands import commands_page
from docs.reference.names import python_page
from docs.reference.study_keys import study_files_page

PAGES = {
    "study-files.md": study_files_page,
    "python.md": python_page,
    "commands.md": commands_page,
}
