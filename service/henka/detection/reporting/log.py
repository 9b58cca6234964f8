"""A stream's latest findings and what became of each, so that users can see why it is quiet."""

from typing import Self

from pydantic import BaseModel

from henka.schema.batch import Channels
from henka.schema.model import FindingView
from henka_kernels.findings import Finding

KEPT_FINDINGS = 16


class LoggedFinding(BaseModel, frozen=True):
    """Triggers and vetoes are kept by name, so that a log outlives their renumbering or removal."""

    index: int
    onset_index: int
    channel: str | None
    evidence_bits: float
    trigger: str
    vetoed_by: str | None

    def view(self) -> FindingView:
        return FindingView(**dict(self))


class FindingLog(BaseModel, frozen=True):
    """It is part of a snapshot's header, so a change to its fields needs a migration."""

    latest: tuple[LoggedFinding, ...] = ()
    vetoes: dict[str, int] = {}  # how many findings each has stopped

    def with_finding(self, finding: Finding, channels: Channels) -> Self:
        veto = finding.vetoed_by.name.lower() if finding.vetoed_by else None
        entry = LoggedFinding(
            index=finding.index,
            onset_index=finding.onset,
            channel=channels[finding.lead] if channels else None,
            evidence_bits=round(finding.bits, 2),
            trigger=finding.trigger.name.lower(),
            vetoed_by=veto,
        )
        vetoes = self.vetoes | {veto: self.vetoes.get(veto, 0) + 1} if veto else self.vetoes
        return type(self)(latest=(*self.latest, entry)[-KEPT_FINDINGS:], vetoes=vetoes)

    def with_late_alarm(self, found_at: int, raised_at: int) -> Self:
        """Log that a finding, which the settings had held back, has raised an alarm after all."""
        held = [entry for entry in self.latest if entry.index == found_at][-1:]
        late = [entry.model_copy(update={"index": raised_at, "vetoed_by": None}) for entry in held]
        return type(self)(latest=(*self.latest, *late)[-KEPT_FINDINGS:], vetoes=self.vetoes)
