from plato_fiction.evaluation import modules


class Knowledge(modules.ReplyMetric):
    """The share of replies that give one of their `references`, and the paper's level for it."""

    figures = ("knowledge",)
    columns = ("references",)
    kind = "quiz"
