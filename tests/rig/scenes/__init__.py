"""What is acted out in each real host to record it. The story is the same in all of them.

A host's module has:

- `SCENES`: a list of moves for each name in the `CONTRACT` of hosts/test_recordings.py. Steps of
  the model's script may stand anywhere among the moves, and are taken in their order. In place of
  a list, `NONE` says that the host has no such thing, and `NOT_RECORDED` that it was not tried.
  A scene named "plan, approved" is a second one that the check for "plan" must hold for.
- `OPENING`: the moves that get a new terminal to where it takes a prompt.

And, if it needs them:

- `SETTINGS` and `UNATTENDED`: as in rig/hosts.py, for a terminal.
- `ASIDE`: a pattern for requests that take no step of the script, though they offer tools.
- `BESIDE`: patterns for files in the home that its reader needs besides the transcripts.
- `TABLES`: those to keep of a database.
- `LEFT_OUT`: a pattern for lines that hold only the host's own prompts or its bookkeeping.
- `mend(files)`: puts right what scrubbing has broken.
"""
