"""The numbers that decide rank. docs/search.md says what each is for and how it was chosen.

Those that are written into the index are in `index/documents.py`.
"""

# Words.
RARITY_POWER = 0.8
SUBJECT = 1.5  # times the share of a word's messages that repeat it
FRAMING = 0.4  # a word that only makes a question of the rest
NAME = 2.0  # an identifier, a path or a number, which nobody types by chance
CORRECTED = 0.7

# Messages.
WORK = 0.8  # what is not speech, unless the query was pasted
OFTEN = 0.6  # more, for a word that the message repeats
PAIR = 0.3  # two words of the query that stand close together
PAIR_GAP = 2
PASTED_RUN = 1.5  # three words of a pasted text in a row

# Surroundings.
NEIGHBOURS = {-2: 0.2, -1: 0.2, 1: 0.2, 2: 0.2}  # what a match lends, by distance in turns
REPLY = 0.3  # more, from a question to the turn after it
NAMED_DATE = 4.0
DAYS_BEFORE = 3  # over which that credit fades, on either side of the date
DAYS_AFTER = 14

# Meaning.
NEAREST = 200  # messages that get credit for their meaning
MEANING = 0.7  # in hybrid mode, against the words' 1
MEANING_NEIGHBOUR = 0.25
MEANING_LENGTH = 0.25  # a few words are near to many things, so a longer text earns more
MEANING_FULL_CHARS = 2_000

# The stretch as a whole. The first four add up to one factor.
TOPIC = 1.45  # BM25 over its messages
TITLE = 0.7
SUPPORT = 0.3  # its further matches
NEAREST_MEANING = 1.0
TOPIC_SATURATION = 2.0
TOPIC_LENGTH = 0.75
LENGTH_DECAY = 0.35  # a long one has more chances to match by accident
LONG_CHARS = 10_000  # of speech
LONGEST_CHARS = 60_000  # past which it loses no more
PASTED_CONTEXT = 0.3  # what is left of these, of neighbours and of meaning, for a pasted query

# Factors on the whole.
OWN_REPO = 2.0
BACKGROUND = 0.7  # subagents, cron, hooks and heartbeats
CROWDING = 0.85  # again for each further background session in the answer
REWOUND = 0.4
ECHO = 0.05
