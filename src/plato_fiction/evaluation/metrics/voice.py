from plato_fiction.evaluation import modules


class Voice(modules.ReplyMetric):
    """Log-odds per 100 style features that the replies are from `books`, a list of passages, and not chat."""

    figures = ("voice",)
    needs = ("books",)
