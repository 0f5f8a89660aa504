"""Looking after memory: projects, policies, repairs, snapshots, forgetting, the daemon's state."""
