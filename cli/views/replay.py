"""What a replay prints when it ends."""

import json
from typing import Any

from fraudscore.cli.views.verdicts import counted, shown
from fraudscore.model.decision.verdicts import Verdict
from fraudscore.stream.replay.run import Outcome, Replay


def as_json(outcome: Outcome) -> str:
    counts: dict[str, Any] = {
        "events": outcome.verdicts + outcome.bad.total(),
        "verdicts": outcome.verdicts,
        "fraud": outcome.fraud,
        "bad": outcome.bad,
        "offsets_done_before": outcome.resumed,
        "older_than_location_history": outcome.predating,
        "history_cut_short": outcome.history_cut_short,
    }
    if outcome.changes:
        counts["changes"] = outcome.changes.counts
    return json.dumps(counts)


def as_text(job: Replay, outcome: Outcome) -> str:
    target = f" to {job.output or job.out}" if job.output or job.out else ""
    lines = [
        f"replayed {outcome.verdicts + outcome.bad.total():,} events with model {job.scorer.model.hash}: "
        f"{outcome.verdicts:,} verdicts{target}, {outcome.fraud:,} of them fraud"
    ]
    if outcome.bad:
        lines.append(f"could not be scored: {counted(outcome.bad)}")
    if outcome.resumed:
        lines.append(f"resumed after {outcome.resumed:,} offsets that an earlier run had covered")
    if outcome.predating:
        lines.append(
            f"{outcome.predating:,} events are older than the model's location history, which may know their "
            "outcome: don't judge the model by them"
        )
    if outcome.changes and job.against:
        lines.append(f"changed by model {job.against.model.hash}: {counted(outcome.changes.counts)}")
        lines += [
            f"  {shown(change.id)}  {change.change}  score {_score(change.before)} -> {_score(change.after)}"
            for change in outcome.changes.examples
        ]
        if outcome.changes.counts.total() > len(outcome.changes.examples):
            lines.append(f"  all are in {job.changes}" if job.changes else "  --changes FILE lists them all")
    return "\n".join(lines)


def _score(verdict: Verdict | None) -> str:
    return f"{verdict.score:.3f}" if verdict else "none"
