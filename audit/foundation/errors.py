"""The ways in which reading can go wrong."""


class AuditError(Exception):
    """The job cannot be done at all. The message is one line for the user, and the exit status is 2."""


class ClusterError(AuditError):
    """The cluster cannot do the scan. That says nothing about the dataset."""


class DownloadError(AuditError):
    """The Hub did not give what was asked for. That says nothing about the dataset."""


class UnreadableError(Exception):
    """One part of a dataset cannot be read. The rest is still audited and shown."""
