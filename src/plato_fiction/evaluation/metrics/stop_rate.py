from plato_fiction.evaluation import modules


class StopRate(modules.ReplyMetric):
    """The share of replies that `finished` before the token limit."""

    figures = ("stop_rate",)
    columns = ("finished",)
