"""Writes durations as people read them."""


def duration_text(seconds: float) -> str:
    """Returns a duration such as "2.5s" or "1h30m". From a minute up it has only whole seconds."""
    if seconds < 60:
        return f"{seconds:g}s"
    minutes, rest = divmod(round(seconds), 60)
    parts = zip((*divmod(minutes, 60), rest), "hms", strict=True)
    return "".join(f"{count}{unit}" for count, unit in parts if count)


def age_text(seconds: float) -> str:
    """Returns a measured duration, cut to whole seconds, or from ten minutes up to whole minutes."""
    return duration_text(int(seconds) if seconds < 600 else seconds // 60 * 60)
