from plato_fiction.evaluation import modules


class EchoRate(modules.ReplyMetric):
    """The share of replies of which half or more is taken from their `contexts`."""

    figures = ("echo_rate",)
    columns = ("contexts",)
