from browsers import browser, started_browser

__all__ = ["browser", "started_browser"]
