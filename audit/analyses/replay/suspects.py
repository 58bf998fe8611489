"""Which draws of a failed attempt to take back, to what, and in which order."""

from dataclasses import dataclass

from dr_audit.audit.analyses.details import attempt_row
from dr_audit.audit.analyses.triage import triage
from dr_audit.audit.catalog import Catalog, DrawnParameter

_MECHANICAL = ("physics", "actuation", "geometry", "disturbance")


@dataclass(frozen=True)
class Suspect:
    parameter: str
    value: float | str
    """Its nominal, or where it has none or that fails too, what a usual success drew."""
    distance: float
    """From the attempt's own draw, as a share of the range."""


def suspects(catalog: Catalog, attempt: int) -> list[list[Suspect]]:
    """In rounds: what triage blames for this attempt, then the rest of the mechanics, then all else."""
    report, row = triage(catalog).report, attempt_row(catalog, attempt)
    blamed = {
        driver.parameter: driver.safe_value
        for driver in report.drivers
        if catalog.value(f"SELECT {driver.condition} FROM attempts WHERE attempt = {attempt:d}")
    }
    blamed |= {each.parameter: None for each in report.bystanders if each.moves_with in blamed}
    rounds: list[list[Suspect]] = [[], [], []]
    for parameter in catalog.parameters:
        drawn, declared = row.get(parameter.column), parameter.by_run.get(row["run_id"])
        if drawn is None:
            continue
        choices = (
            blamed.get(parameter.name),
            declared.nominal_draw if declared else None,
            _usual_in_successes(catalog, parameter),
        )
        value = next((choice for choice in choices if choice is not None), drawn)
        if value != drawn:
            mechanical = declared is None or declared.category in _MECHANICAL
            suspect = Suspect(parameter.name, value, _distance(parameter, drawn, value))
            rounds[0 if parameter.name in blamed else 1 if mechanical else 2].append(suspect)
    return [sorted(each, key=lambda suspect: -suspect.distance) for each in rounds if each]


def _usual_in_successes(catalog: Catalog, parameter: DrawnParameter) -> float | str | None:
    usual = "mode({0} ORDER BY {0})" if parameter.is_categorical else "quantile_disc({0}, 0.5)"
    value: float | str | None = catalog.value(
        f"SELECT {usual.format(parameter.sql)} FROM attempts WHERE outcome = 'success'"
    )
    return value


def _distance(parameter: DrawnParameter, drawn: float | str, value: float | str) -> float:
    if isinstance(drawn, str) or isinstance(value, str):
        return 1
    low, high = parameter.bounds or (0, 0)
    return abs(drawn - value) / (high - low or abs(drawn) + abs(value))
