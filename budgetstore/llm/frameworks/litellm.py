"""litellm's routes in Rust, which has an HTTP client of its own, and its Router's cooldowns.

The async route for Anthropic's Messages can send through httpx, and is told to. Others are refused.
"""

from typing import Any, NoReturn

from budgetstore.llm.frameworks.patches import Function, Patch
from budgetstore.llm.refusals import UnmeteredError, refusal_in

COOLDOWNS = "litellm.router_utils.cooldown_handlers"
OFFLINE_ROUTES = ("token_counter", "tokenizer")


def _sends_through_python(*_: Any, **__: Any) -> bool:
    return True


def _run(run: Function, context: Any, **options: Any) -> Any:
    """litellm calls the option `native` only if it has chosen Rust for this call."""
    route = context.route.value

    def refuse(_: object) -> NoReturn:
        remedy = "call anthropic.messages.acreate or completion instead, or " * (
            route == "messages"
        )
        raise UnmeteredError(
            f"litellm's {route} route is in Rust and cannot be metered, so the call was not sent; "
            f"{remedy}make it outside `charging`, inside budget.spend()"
        )

    return run(context, **(options if route in OFFLINE_ROUTES else options | {"native": refuse}))


def _arun(arun: Function, context: Any, **options: Any) -> Any:
    if context.route.value == "messages":
        return arun(context, **options)
    return _run(arun, context, **options)


def _spares_the_deployment(spares: Function, exception: BaseException | None) -> Any:
    """After a 402 the Router stops using a deployment for a while, for every budget's calls."""
    return (exception is not None and refusal_in(exception) is not None) or spares(exception)


PATCHES = (
    # Both a first try and a fallback ask this function whether a failure was not the deployment's.
    Patch(COOLDOWNS, "is_advisor_orchestration_failure", _spares_the_deployment, optional=True),
    Patch("litellm.rust_bridge.host.http_transport", "sends_through_python", _sends_through_python),
    Patch("litellm.rust_bridge.runtime", "run", _run),
    Patch("litellm.rust_bridge.runtime", "arun", _arun),
)
