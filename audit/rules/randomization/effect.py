"""Whether the draws had any effect on what the robot did."""

from dr_audit.audit.foundation.text import named
from dr_audit.audit.rules import Audit, Finding, Results, rule, subjects
from dr_audit.audit.rules.leakage.content import content

_FEWEST = 3


@rule(
    "randomization",
    needs=("provenance",),
    about=(subjects.episodes(_FEWEST), subjects.DRAWS),
    caused_by=("seed-reused", "rows-repeated", "draw-not-applied"),
)
def reset_constant(audit: Audit) -> Results:
    """Most episodes have one trajectory, to the last bit, although their physics or task draws differ.

    Every reset gave the same state, and the draws never reached the simulation. One trajectory under several
    appearances or camera poses is normal.

    Remedy: check that the reset uses the attempt's seed, and that draws are applied after it.
    """
    found = content(audit)
    for owners in found.tracks.owners:
        refs = [ref for ref in owners if not ref.in_eval_dataset and ref in found.appearances.recorded]
        most = len(refs) >= _FEWEST and 2 * len(refs) > len(audit.dataset.episodes)
        moves = most and any(each.informative for each in found.trajectories if refs[0] in each.starts)
        if moves and len({found.appearances.recorded[ref].rest for ref in refs}) == len(refs):
            episodes = [ref.episode for ref in refs]
            yield Finding(
                severity="warning",
                message=f"{named('episode', episodes)} have different draws, but the very same values",
                episodes=episodes,
            )
