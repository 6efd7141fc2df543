from plato_fiction.evaluation import modules


class Repetition(modules.ReplyMetric):
    """The share of replies that repeat themselves, and distinct-1 and -2 over all of them."""

    figures = ("repetition_rate", "distinct_1", "distinct_2")
