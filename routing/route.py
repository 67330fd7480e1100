"""From a task's profile to its route, and how the route rises while the job runs."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from tierwork.config.schema import AnyCase, Family, Mode, OneOrMany, Risk, StrictModel, Strings
from tierwork.routing.risk import Floor, Rating, floor, rate_paths
from tierwork.routing.rulebook import facts
from tierwork.routing.strategies import Category, Strategy, strategy

OpenAnswer = Literal["unknown", "mixed", "needs_spec", "needs_user_decision"]
Level = Literal["low", "medium", "high"]
_Command = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[^\x00]*$")]
LOW_CONFIDENCE = 0.6
HIGH_CONFIDENCE = 0.8


class Profile(StrictModel):
    """A model's reading of a task."""

    category: Annotated[Category | OpenAnswer, AnyCase]
    risk: Risk
    confidence: float = Field(ge=0, le=1, description="The chance that the category is right.")
    kind: str | None = Field(default=None, description="In a word or two: bug fix, feature, question...")
    ambiguity: Level | None = None
    scope: Literal["file", "module", "system"] | None = None
    reversibility: Literal["easy", "hard", "impossible"] | None = None
    novelty: Level | None = None
    collaboration: bool | None = Field(default=None, description="Whether it needs several specialisms at once.")
    splits: bool | None = Field(default=None, description="Whether it has large parts for several agents side by side.")
    title: str | None = Field(default=None, description="The task in a few words, as the subject of its commit.")
    deliverable: Literal["change", "answer"] | None = None
    evidence: Strings = Field(default=[], description="What would prove it done.")
    alternatives: list[Category] = Field(default=[], description="Other categories that could be right.")
    reasons: Strings = Field(default=[])
    assumptions: Strings = Field(default=[], description="What you take for granted; the user sees these.")
    question: str | None = Field(default=None, description="What the user must say before work can start.")
    packages: Strings = Field(default=[], description="If you are shown packages: the folders of those it will change.")
    setup: _Command | None = Field(default=None, description="Only if the proposed setup is wrong or lacking.")
    checks: Annotated[list[_Command], OneOrMany] = Field(default=[], description="Only if the proposed ones are.")


class Route(StrictModel):
    category: Category
    risk: Risk
    mode: Mode
    strategy_version: int
    profiled: bool = False  # a model has read the task
    kind: str | None = None
    confidence: float | None = None
    alternatives: list[Category] = Field(default=[])
    reasons: list[str] = Field(default=[])
    assumptions: list[str] = Field(default=[])
    evidence: list[str] = Field(default=[])
    kinds: list[str] = Field(default=[])
    answers: bool = False  # the deliverable is an answer, not a change
    one_agent: bool = False  # the work does not split, so it needs no planner whatever its strategy
    title: str = ""

    @property
    def strategy(self) -> Strategy:
        return strategy(self.category)

    @property
    def floor(self) -> Floor:
        return floor(self.risk)

    @property
    def needs_planner(self) -> bool:
        return self.strategy.plans and not self.one_agent

    @property
    def families(self) -> list[Family]:
        """Those that the planner may use. At R0 nothing changes."""
        return [family for family in self.strategy.families if family != "executor" or self.risk != "R0"]

    @property
    def needs_person(self) -> bool:
        """Whether `--yes` is not enough."""
        return self.floor.person_approves or self.strategy.approval == "person"

    @property
    def required_facts(self) -> dict[str, str]:
        """The question for each fact that must be known before a writer starts."""
        kinds = self.kinds if self.mode == "normal" else []
        return {name: text for kind in kinds for name, text in facts().get(kind, {}).items()}

    def with_category(self, category: Category, reason: str) -> "Route":
        changes = {"category": category, "strategy_version": strategy(category).version}
        return self.model_copy(update={**changes, "reasons": [*self.reasons, reason]})


def by_rules(rating: Rating, category: Category | None = None, mode: Mode | None = None) -> Route:
    """The route where no model reads the task."""
    category = category or "medium_change"
    return Route(
        category=category,
        risk=rating.level,
        mode=mode or "quick",
        strategy_version=strategy(category).version,
        reasons=list(rating.reasons),
        kinds=sorted(rating.kinds),
    )


def decide(profile: Profile, rating: Rating, category: Category | None = None, mode: Mode | None = None) -> Route:
    """`category` and `mode` are the user's flags. They win, but not below the floor of the risk."""
    by_user = category is not None
    category, why = (category, "the category was set by the user") if category else _heaviest(profile)
    risk: Risk = max(profile.risk, rating.level, "R4" if profile.reversibility == "impossible" else "R0")
    chosen = strategy(category)
    mode = "normal" if floor(risk).normal_mode else mode or chosen.mode
    route = Route(
        category=category,
        risk=risk,
        mode=mode,
        one_agent=mode == "quick" and not by_user and _fits_one_agent(profile, category),
        title=profile.title or "",
        strategy_version=chosen.version,
        profiled=True,
        kind=profile.kind,
        confidence=profile.confidence,
        alternatives=profile.alternatives,
        reasons=[*profile.reasons, *filter(None, [why]), *rating.reasons],
        assumptions=profile.assumptions,
        evidence=profile.evidence,
        kinds=sorted(rating.kinds),
        answers=risk == "R0" or profile.deliverable == "answer",
    )
    if route.mode == "normal" and not chosen.plans:
        return route.with_category("medium_change", "normal mode needs a specification, and so a planner")
    return route


def _fits_one_agent(profile: Profile, category: Category) -> bool:
    if profile.category == "mixed" or category not in ("medium_change", "refactor", "new", "research"):
        return False
    if profile.splits is not None:
        return not profile.splits
    if category == "research":
        return profile.scope != "system"
    return category == "new" and profile.scope in ("file", "module")


def _heaviest(profile: Profile) -> tuple[Category, str]:
    match profile.category:
        case "mixed":  # each of its tasks is clear, so it needs a plan but no specification
            return "medium_change", "it is a list of tasks"
        case "unknown" | "needs_spec" | "needs_user_decision":
            return "spec_driven", f"the task was read as {profile.category}"
        case category:
            candidates: dict[Category, str] = {category: ""}
    if profile.confidence < LOW_CONFIDENCE:
        return "spec_driven", f"the confidence in {category} is low"
    if category == "research":  # a heavier strategy would let a question change the source
        return category, ""
    signs: list[tuple[bool, Category, str]] = [
        (profile.ambiguity == "high", "spec_driven", "the task is ambiguous"),
        (profile.collaboration is True, "collaboration", "it needs several specialisms"),
        (profile.scope == "system" and profile.splits is not False, "medium_change", "it reaches across the system"),
        (profile.splits is True, "medium_change", "it has parts that can be done side by side"),
        (profile.reversibility == "hard", "medium_change", "it is hard to undo"),
        *((profile.confidence < HIGH_CONFIDENCE, other, "in doubt, the heavier way") for other in profile.alternatives),
    ]
    for seen, heavier, why in signs:
        if seen and (heavier != "research" or profile.deliverable == "answer"):
            candidates.setdefault(heavier, why)
    return max(candidates.items(), key=lambda candidate: strategy(candidate[0]).weight)


def raise_risk(route: Route, rating: Rating) -> Route:
    """The route at this rating's level, if that is higher. The mode stays: no job goes back for a specification."""
    if rating.level <= route.risk:
        return route
    return route.model_copy(update={"risk": rating.level, "reasons": [*route.reasons, *rating.reasons]})


def reroute_for_paths(route: Route, paths: Sequence[str], *, fixed_strategy: bool) -> Route:
    """The route once one subtask has changed these paths, or has been granted them."""
    risen, upgrade = raise_risk(route, rate_paths(paths)), route.strategy.upgrade
    if fixed_strategy or not upgrade:
        return risen
    if len(paths) > upgrade.files:
        return risen.with_category(upgrade.to, f"one change has {len(paths)} files, too many for {route.category}")
    if risen.risk > route.risk and risen.risk >= upgrade.risk:
        return risen.with_category(upgrade.to, f"{risen.risk} is too risky for {route.category}")
    return risen
