from plato_fiction.evaluation import modules


class CopyRate(modules.ReplyMetric):
    """The share of replies with 12 words in a row from `books`, a list of passages in reading order."""

    figures = ("copy_rate",)
    needs = ("books",)
