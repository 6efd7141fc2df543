from plato_fiction.evaluation import modules


class NarrationRate(modules.ReplyMetric):
    """The share of replies that are third-person story prose or carry speech tags."""

    figures = ("narration_rate",)
