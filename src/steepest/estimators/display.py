"""How an estimator shows in a notebook."""


class Displayed:
    pass
