"""Leave-one-domain-out studies."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from napari_cddsa.core.errors import CddsaError
from napari_cddsa.evaluation.scoring import CaseScore, Protocol, Scorer
from napari_cddsa.files.datasets import find_cases, match_domain
from napari_cddsa.inference.batch import ModelChoice
from napari_cddsa.training.plan import TrainingRequest, make_plan
from napari_cddsa.training.trainer import train


def run_study(
    base: TrainingRequest, protocol: Protocol, domains: Sequence[str] = (), in_domain: bool = False
) -> Iterator[CaseScore]:
    """Train with each domain left out, or on it alone, and score on its test split. A finished fold is kept."""
    cases = find_cases(base.dataset)
    names = sorted({case.domain for case in cases})
    for domain in [match_domain(cases, name) for name in domains] or names:
        # A domain's name comes from a user's table, and may not be a valid folder name.
        folder = base.out / f"{names.index(domain) + 1}-{''.join(filter(str.isalnum, domain))}"
        request = replace(base, out=folder, only=domain) if in_domain else replace(base, out=folder, hold_out=domain)
        plan = make_plan(request)
        seen = {case.patient for case in plan.training + plan.validation}
        own = [case for case in cases if case.domain == domain]
        tests = [case for case in own if case.split == "test"] or [case for case in own if case.patient not in seen]
        if not tests:
            raise CddsaError(
                f"{base.dataset}: every patient of '{domain}' is also trained on. "
                "Set some patients aside in a test split, with folders or a CSV's split column."
            )
        scores = Scorer(ModelChoice(str(train(request)), base.device), tests, protocol).run()
        # Each fold has a style space of its own, so the folds' codes cannot be compared.
        yield from (replace(score, probe=None) for score in scores)
