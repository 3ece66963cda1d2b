from hypothesis import HealthCheck, settings

# Seeded, so that a failure is the code's and not the day's.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
