"""`reafference reproduce forward`."""

from pathlib import Path

from reafference.cli.console import progress, say, show_table
from reafference.files import refuse_overwrite


def forward(
    *, out: Path = Path("forward-paper"), scene: Path | None = None, full: bool = False
) -> None:
    """Make figures 2 to 9 of "Low-rank forward models" and measure its claims, in a few minutes.

    Parameters
    ----------
    out
        The folder for report.html and results.json.
    scene
        The photograph that the retina moves over. By default one that scikit-learn ships.
    full
        Run every experiment at the paper's length, which takes about ten times as long.
    """
    from reafference.experiments.forward_paper import OUTPUTS, PAGE, QUICK, RESULTS, Plan, reproduce
    from reafference.sim.retina import load_scene

    refuse_overwrite([out / name for name in OUTPUTS], [scene] if scene else [])
    picture, plan = load_scene(scene), Plan() if full else QUICK
    out.mkdir(parents=True, exist_ok=True)
    for note in plan.shortened:
        say(note)
    with progress("Running the experiments") as advance:
        claims = reproduce(picture, out, plan, advance)
    show_table(claims)
    say(f"Wrote {out / PAGE} and {out / RESULTS}.")
