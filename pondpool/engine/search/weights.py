"""The numbers that decide rank. docs/search.md says what each is for and how it was chosen.

Those that are written into the index are in `index/documents.py`.
"""

# Words.
EXTRA_PER_TERM = 0.25  # a phrase or an identifier, for each term past the first
MAX_EXTRA = 1.0
PART = 0.3  # a part of an identifier that was also found whole
CORRECTED = 0.7
VERBATIM = 1.0  # the whole query as it stands, against the sum of its words
PAIR = 0.3  # two words of the query that stand close together
PAIR_GAP = 2
OTHER_FIELD = 0.3  # of a message that matches both in speech and in work, the lesser

# Surroundings.
NEIGHBOURS = {-2: 0.2, -1: 0.3, 1: 0.3, 2: 0.2}  # what a match lends, by distance in turns
REPLY = 0.3  # more, from a question to the turn after it
SESSION = 0.75
SESSION_SATURATION = 1.2
SESSION_LENGTH = 0.3
NAMED_DATE = 4.0
DAYS_BEFORE = 3  # over which that credit fades, on either side of the date
DAYS_AFTER = 14
NEAREST = 200  # messages that get credit for their meaning
MEANING = 0.8  # in hybrid mode, against the words' 1
MEANING_NEIGHBOUR = 0.3

# Factors on the whole.
OWN_REPO = 2.0
BACKGROUND = 0.7  # subagents, cron, hooks and heartbeats
CROWDING = 0.85  # again for each further background session in the answer
REWOUND = 0.4
ECHO = 0.05
