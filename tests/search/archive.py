"""A small history that tests write to and search, through the public tool."""

from datetime import timedelta

from tests.support.history import START, write_session
from tests.support.recall import LocalRecall


class Archive:
    def __init__(self, home, config):
        self.home = home
        self.config = config
        self.recall = LocalRecall(config)
        self._starts = {}
        self._is_synced = True

    def add(self, session_id, *messages, start=None, **options):
        """Each new session starts a day after the last, unless told otherwise."""
        start = self._starts.setdefault(session_id, start or START + timedelta(len(self._starts)))
        self._is_synced = False
        return write_session(self.home, session_id, messages, start=start, **options)

    def sync(self):
        self.recall.sync()
        self._is_synced = True

    def reply(self, query, caller=None, **arguments):
        if not self._is_synced:
            self.sync()
        reply = self.recall.call("pond_search", {"query": query, **arguments}, caller)
        assert not reply.is_error, reply.text
        return reply

    def search(self, query, caller=None, **arguments):
        return self.reply(query, caller, **arguments).answer

    def hits(self, query, caller=None, **arguments):
        groups = self.search(query, caller, **arguments).groups
        return sorted((hit for group in groups for hit in group.hits), key=lambda hit: -hit.score)

    def ids(self, query, caller=None, **arguments):
        return [hit.message_id for hit in self.hits(query, caller, **arguments)]

    def sessions(self, query, caller=None, **arguments):
        answer = self.search(query, caller, **arguments)
        found = answer.sessions if not query else [group.session for group in answer.groups]
        return [session.session_id for session in found]
