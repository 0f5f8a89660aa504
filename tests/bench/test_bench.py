"""The benchmark still runs. Its figures are not judged here."""

import json
import sys
from pathlib import Path

from support.platforms import linux_only

MEASURES = "startup,footprint,search,notes,packs,imports,breadth,idle,million,syncing"


@linux_only
def test_every_measure_runs_at_the_smallest_scale_without_peers(user):
    out = user.home / "results.json"
    smallest = ("--scale", "tiny", "--no-peers", "--no-build", "--only", MEASURES)
    user.run(
        sys.executable, Path(__file__).with_name("run.py"), *smallest, "--out", out, timeout=600
    )

    results = json.loads(out.read_bytes())
    assert results["hardware"]["cores"] and results["versions"]["agent-mem"]
    assert list(results["measures"]) == MEASURES.split(",")
    for measure in results["measures"].values():
        assert measure["rows"]
        for row in measure["rows"]:
            needs_peer = "server-memory" in row["name"] or "mempalace" in row["name"]
            assert (row["verdict"] == "not measured") == needs_peer, row
