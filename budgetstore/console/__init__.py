"""Web pages that show and change budgets, to mount in your application behind your own login."""

try:
    from budgetstore.console.access import Access
    from budgetstore.console.serving.mounting import asgi_app, wsgi_app
except ModuleNotFoundError as missing:
    raise ImportError(
        f"the console needs {missing.name}; install the extra: budgetstore[console]"
    ) from missing

__all__ = ["Access", "asgi_app", "wsgi_app"]
