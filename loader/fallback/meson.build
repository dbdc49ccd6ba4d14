fallback_sources = files(
)
