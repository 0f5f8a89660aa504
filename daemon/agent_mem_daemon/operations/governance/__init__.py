"""Looking after a project's memory: policies, repairs, snapshots and forgetting."""
