"""One episode, seed or scene on two sides."""

from dr_audit.audit.analyses.copies import Ref
from dr_audit.audit.analyses.splits import TRAIN
from dr_audit.audit.analyses.splits.overlaps import scene_overlaps
from dr_audit.audit.catalog import Catalog
from dr_audit.audit.foundation.text import count, named
from dr_audit.audit.rules import Audit, Finding, NotChecked, Results, Unverifiable, rule, subjects
from dr_audit.audit.rules.findings import examples
from dr_audit.audit.rules.leakage.content import certain_copies, content, shared_seeds
from dr_audit.audit.rules.leakage.leaks import (
    among,
    by_cause,
    by_side,
    crosses,
    leak_finding,
    listed,
    on_several_sides,
    placed,
    resplit_remedy,
    sharing,
    split_of,
    without_attempt,
)


def _seeds(catalog: Catalog) -> dict[int, int]:
    """By episode. Only a seed of attempt scope stands for a scene."""

    def read() -> dict[int, int]:
        table = catalog.table(
            "SELECT episode_index, seed FROM episodes WHERE seed_scope = 'attempt'"
        ).drop_null()
        return dict(zip(*table.to_pydict().values(), strict=True))

    return catalog.remember(_seeds, read)


@rule("leakage", needs=("split",), about=(subjects.EVAL_EPISODES, subjects.ONE_DATASET))
def episode_leak(audit: Audit) -> Results:
    """An episode is on two sides of the split.

    The policy is scored on what it was trained on. In a list of episodes, `a:b` excludes `b`.

    Remedy: take it off one side, or make a split with `dr-audit split`.
    """
    if refs := [leak.refs[0] for leak in audit.shared(on_several_sides)]:
        which, sides = named("episode", (ref.episode for ref in refs)), " and in ".join(by_side(audit, refs))
        message = f"{which} {'are' if refs[1:] else 'is'} in {sides}"
        yield placed(audit, refs, Finding(message=message, remedy=resplit_remedy(audit)))


@rule("leakage", needs=("split",), about=subjects.EVAL_EPISODES, caused_by=("episode-leak",))
def seed_leak(audit: Audit) -> Results:
    """Episodes on two sides have the same attempt seed.

    The seed decides where the objects lie and what is drawn, so eval repeats a training scene. Runs or
    workers with overlapping seed ranges do this. Between different collectors it is a warning. A seed that
    belongs to a batch or a run is not compared, nor is a runtime seed with an appearance seed.

    Remedy: give each run seeds of its own, or let `dr-audit split` keep such episodes on one side.
    """
    for leaks in by_cause(audit, shared_seeds(audit)):
        what = leaks[0].shared(*leaks[0].refs[:2]) if len(leaks) == 1 else count(len(leaks), "attempt seed")
        seeded = {ref for leak in leaks for ref in leak.refs}
        copied = any(crosses(audit, seeded.intersection(each.refs)) for each in audit.shared(certain_copies))
        yield leak_finding(audit, leaks, f"share {what}" + (", and hold the same content" * copied))
    for leaks in by_cause(audit, shared_seeds(audit, certain=False)):
        yield leak_finding(audit, leaks, "have the same seeds in different collectors", "warning")
    if not audit.catalog.provenance.runs:
        yield NotChecked("no provenance")
    elif unseeded := among(audit, lambda catalog: catalog.dataset.episodes.keys() - _seeds(catalog).keys()):
        yield NotChecked(f"no attempt seed is known for {listed(unseeded)}")


@rule(
    "leakage",
    needs=("split",),
    about=subjects.EVAL_EPISODES,
    caused_by=("episode-leak", "seed-leak", "content-leak"),
)
def scene_leak(audit: Audit) -> Results:
    """Episodes on two sides have different seeds, but the same scene or start.

    Either all their reset draws are equal, or their first observations are, in a dataset whose starts
    otherwise vary. A seed that is ignored or wraps around does this. A home pose and draws from a few buckets
    are no leak. One trajectory under several appearances is left to `content-leak`.

    Remedy: make the seed reach every random generator, or let `dr-audit split` keep them on one side.
    """
    scenes = [
        sharing(overlap.refs, f"they share {overlap.shared}") for overlap in scene_overlaps(content(audit))
    ]
    for leaks in by_cause(audit, scenes, [*shared_seeds(audit), *audit.shared(certain_copies)]):
        yield leak_finding(audit, leaks, "start from the same scene")
    if unknown := among(audit, without_attempt):
        which = listed(unknown) if audit.catalog.provenance.runs else "any episode"
        yield NotChecked(f"no draws are known for {which}, so only their starts were compared")


@rule("leakage", needs=("split",), about=subjects.EVAL_SEEDS)
def rollout_seed_leak(audit: Audit) -> Results:
    """A seed of `--eval-seeds` made a training episode.

    The closed-loop rollout with that seed starts from a scene that the policy was shown. `lerobot-eval`
    counts its seeds upward from 1000, which is also where many recordings start.

    Remedy: evaluate on seeds that no training episode used.
    """
    split, seeds = split_of(audit), _seeds(audit.catalog)
    trained = {episode: seeds[episode] for episode in sorted(split.train) if episode in seeds}
    if used := {e: seed for e, seed in trained.items() if any(seed in part for part in split.eval_seeds)}:
        wanted, free = sum(part.stop - part.start for part in split.eval_seeds), max(seeds.values()) + 1
        refs = [Ref(False, episode) for episode in used]
        yield placed(
            audit,
            refs,
            Finding(
                message=f"rollout {named('seed', used.values())} made {TRAIN} {named('episode', used)}",
                evidence=examples(f"episode {episode}: seed {seed}" for episode, seed in used.items()),
                remedy=f"Evaluate on seeds that no training episode used, such as {free}:{free + wanted}.",
            ),
        )
    if unseeded := split.train - trained.keys():
        yield Unverifiable(
            f"no attempt seed is known for {TRAIN} {named('episode', unseeded)}, to compare with --eval-seeds"
        )
