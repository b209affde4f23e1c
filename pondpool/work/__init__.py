"""What was done in a session, read from its messages by fixed rules, with no model and no I/O.

Pages, briefs, compaction and atoms all judge calls, failures and prompts by these rules.
"""
