from plato_fiction.evaluation import modules


class FalseTriggerRate(modules.ReplyMetric):
    """The share of replies that are about `topic` although their `contexts` are not."""

    figures = ("false_trigger_rate",)
    columns = ("contexts",)
    needs = ("topic",)
    judged = True
    kind = "everyday"
