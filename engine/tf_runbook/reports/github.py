"""GitHub Actions workflow commands, which become annotations on the lines of a pull request."""

import os

from tf_runbook.model.findings import Finding
from tf_runbook.model.report import Report
from tf_runbook.reports.manifests import errors_of, place_of, summary_of
from tf_runbook.reports.terminal import printable

_COMMANDS = {"error": "error", "warning": "warning", "unknown": "warning", "info": "notice"}


def render_github(report: Report) -> str:
    return "\n".join(
        [
            *map(_annotation, report.findings),
            *(f"::error title=tf-runbook::{_data(text)}" for text in errors_of(report)),
            f"{report.verdict}: {summary_of(report)}",
        ]
    )


def _annotation(found: Finding) -> str:
    file = os.path.normpath(found.file) if found.file else None
    properties = {"file": file, "line": found.line, "col": found.column, "title": found.id}
    listed = ",".join(f"{name}={_property(str(v))}" for name, v in properties.items() if v)
    # The job's log shows only the text, so it repeats the place.
    text = f"{_data(place_of(found))}: {_data(found.message)}%0AFix: {_data(found.remedy)}"
    return f"::{_COMMANDS[found.severity]} {listed}::{text}"


def _data(text: str) -> str:
    """On one line, so that text from a manifest cannot start a command of its own."""
    return printable(text).replace("%", "%25")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")
