from plato_fiction.evaluation import modules


class ResponseLength(modules.ReplyMetric):
    """Words in a reply, without repeats and, if `contexts` are given, without echoes."""

    figures = ("response_length",)
