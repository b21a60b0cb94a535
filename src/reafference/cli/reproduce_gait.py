"""`reafference reproduce gait`."""

from pathlib import Path

from reafference.cli.console import progress, say


def gait(*, out: Path = Path("reproduce-gait"), quick: bool = False) -> None:
    """Run the gait paper's experiments on a simulated humanoid. It takes a few minutes.

    Parameters
    ----------
    out
        The folder for report.html and results.json.
    quick
        One seed, 12 s walks and 10 pushes: enough to see the page, too little to trust it.
    """
    from reafference.experiments.gait import QUICK, reproduce_gait, summary
    from reafference.experiments.gait_models import Effort

    with progress("Walking") as advance:
        results = reproduce_gait(out, QUICK if quick else Effort(), advance)
    say(summary(results))
    say(f"Wrote {out / 'report.html'} and {out / 'results.json'}.")
