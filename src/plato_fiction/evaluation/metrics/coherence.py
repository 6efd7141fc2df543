from plato_fiction.evaluation import modules


class Coherence(modules.ReplyMetric):
    """0, 1 or 2 for how much better a reply fits its own context than the other `contexts`."""

    figures = ("coherence",)
    columns = ("contexts",)
    judged = True
