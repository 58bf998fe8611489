"""Which observation contract holds for what. Each run may declare its own."""

from dr_audit.audit.catalog import Catalog
from dr_audit.schemas import Contract


def declared_contracts(catalog: Catalog) -> list[Contract]:
    """The distinct contracts of a dataset's runs, the latest last."""
    contracts = [run.contract for run in reversed(catalog.provenance.runs) if run.contract]
    return list({contract.model_dump_json(): contract for contract in contracts}.values())[::-1]


def episodes_by_contract(catalog: Catalog) -> list[tuple[Contract, list[int]]]:
    """Each distinct contract, with the episodes recorded under it."""
    contracts, runs = declared_contracts(catalog), catalog.provenance.runs
    if len(contracts) == 1 and all(run.contract for run in runs):
        # Even an episode that is matched to no attempt can have had no other.
        return [(contracts[0], list(catalog.dataset.episodes))]
    return [
        (
            contract,
            catalog.column(
                "SELECT episode_index FROM episodes WHERE run_id IN $runs ORDER BY 1",
                runs=[run.run_id for run in runs if run.contract == contract],
            ),
        )
        for contract in contracts
    ]
