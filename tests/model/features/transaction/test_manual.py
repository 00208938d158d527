from pathlib import Path

from fraudscore.model.features.transaction import declarations as groups

PAGE = Path(__file__).parents[4] / "docs/reference/features.md"


def test_the_manual_names_every_feature():
    declared = [
        *(*groups.TOTALS, *groups.KNOWN_FRAUD, *groups.SEQUENCE, *groups.CATEGORY, groups.LOCAL_HOUR),
        *(*groups.TRAVEL_ON_EARTH, *groups.TRAVEL_ON_PLANE, *groups.CLUSTERS, groups.cluster_spend("N")),
    ]
    text = PAGE.read_text()
    assert [each.name for each in declared if f"| `{each.name}` | {each.meaning} |" not in text] == []
