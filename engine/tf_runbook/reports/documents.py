"""JSON output, and the schema that it follows."""

from typing import Any

import msgspec

from tf_runbook.model.report import Report


def render_json(document: object) -> str:
    return msgspec.json.format(msgspec.json.encode(document)).decode()


def report_schema() -> dict[str, Any]:
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **msgspec.json.schema(Report),
    }
