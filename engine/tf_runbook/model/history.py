"""Past runs, as `history` shows them."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from tf_runbook.model.report import SCHEMA_VERSION, PlanReport


class PastPlan(Struct, frozen=True, kw_only=True):
    time: datetime
    runbook: str
    who: str
    reason: str | None
    decision: Literal["approved", "refused", "checked", "unanswered"]
    detail: str | None
    plan: PlanReport
    undoes: str | None = None
    resumes: str | None = None


class PastRun(Struct, frozen=True, kw_only=True):
    run_id: str
    plans: list[PastPlan]
    problems: list[str]


class History(Struct, frozen=True, kw_only=True):
    schema: int = SCHEMA_VERSION
    runs: list[PastRun]
