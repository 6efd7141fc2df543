from plato_fiction.evaluation import modules


class TriggerRate(modules.ReplyMetric):
    """The share of replies that are about `topic`. Give `contexts` so that echoes do not count."""

    figures = ("trigger_rate",)
    needs = ("topic",)
    judged = True
