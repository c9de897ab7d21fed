def path_for(k):
    return None


def load(p, n):
    return None


def save(p, plan):
    pass
