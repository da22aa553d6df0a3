"""Build-time handling of Caffe's source. Uses the standard library alone."""


class SourceError(Exception):
    """Caffe's source could not be fetched, verified or patched."""
