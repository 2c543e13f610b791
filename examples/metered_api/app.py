"""The endpoints. There is no authentication: a real one takes the tenant from its credentials."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

from fastapi import Depends, FastAPI, Header, HTTPException, Request
from fastapi.encoders import jsonable_encoder
from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import BaseModel, Field
from sqlalchemy.exc import IntegrityError
from sqlalchemy.ext.asyncio import AsyncSession

from budgetstore import (
    AsyncBudgetStore,
    AsyncHold,
    BudgetExceededError,
    BudgetStoreError,
    BusyError,
    ConflictError,
    DuplicateRequestError,
    InvalidInputError,
    Limit,
    NotFoundError,
    usd,
)

from . import provider
from .database import Tenant, make_engine

STATUSES = {
    NotFoundError: 404,
    ConflictError: 409,
    DuplicateRequestError: 409,
    InvalidInputError: 422,
    BusyError: 503,
}


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, object]]:
    engine = make_engine()
    # If a worker dies in mid-call, the reaper charges its hold once the ttl is up.
    store = AsyncBudgetStore(engine, default_ttl=300)
    try:
        await store.check()
        async with store.reaper():
            yield {"engine": engine, "store": store}
    finally:
        await engine.dispose()


app = FastAPI(title="Metered API", lifespan=lifespan)


async def get_store(request: Request) -> AsyncBudgetStore:
    store: AsyncBudgetStore = request.state.store
    return store


async def get_session(request: Request) -> AsyncIterator[AsyncSession]:
    async with AsyncSession(request.state.engine) as session:
        yield session


Store = Annotated[AsyncBudgetStore, Depends(get_store)]
Session = Annotated[AsyncSession, Depends(get_session)]
IdempotencyKey = Annotated[str | None, Header()]


class SignUp(BaseModel):
    name: str = Field(pattern=r"^[a-z0-9-]{1,40}$")
    email: str
    monthly_dollars: int = Field(ge=0, le=10**9)


class Prompt(BaseModel):
    text: str
    max_words: int = Field(gt=0, le=10_000)


@app.post("/tenants", status_code=201)
async def sign_up(form: SignUp, store: Store, session: Session) -> SignUp:
    """One transaction makes the tenant and its budget, so neither exists without the other."""
    limits = {"cost": Limit(usd(form.monthly_dollars), per="month")}
    try:
        async with session.begin():
            session.add(Tenant(name=form.name, email=form.email))
            await session.flush()
            await store.using(session).create_budget(form.name, limits=limits)
    except IntegrityError:
        raise HTTPException(409, "that name is taken") from None
    return form


@app.get("/tenants/{tenant}/usage")
async def usage(tenant: str, store: Store) -> dict[str, int | None]:
    cost = (await store.budget(tenant).snapshot()).resources["cost"]
    return {"consumed": cost.consumed, "reserved": cost.reserved, "remaining": cost.remaining}


async def admit(store: AsyncBudgetStore, tenant: str, prompt: Prompt, key: str | None) -> AsyncHold:
    """Hold the worst case. This commits by itself, so no rollback can erase a paid call."""
    worst_case = {"cost": prompt.max_words * provider.WORD_PRICE}
    return await store.budget(tenant).spend(worst_case, request_id=key)


@app.post("/tenants/{tenant}/completions")
async def complete(
    tenant: str,
    prompt: Prompt,
    store: Store,
    session: Session,
    idempotency_key: IdempotencyKey = None,
) -> dict[str, str]:
    if await session.get(Tenant, tenant) is None:
        raise HTTPException(404, "there is no such tenant")
    # If the provider fails, what it billed is unknown, and leaving the block charges in full.
    async with await admit(store, tenant, prompt, idempotency_key) as hold:
        words = [word async for word in provider.generate(prompt.text, prompt.max_words)]
        await hold.commit({"cost": len(words) * provider.WORD_PRICE})
    return {"text": " ".join(words)}


async def get_stream_hold(
    tenant: str, prompt: Prompt, store: Store, idempotency_key: IdempotencyKey = None
) -> AsyncIterator[AsyncHold]:
    """Admits before the 200, and settles when the response ends, however it ends.

    A `with` inside the stream's generator would not do: when the client leaves, Starlette may
    abandon the generator without closing it, or never start it.
    """
    async with await admit(store, tenant, prompt, idempotency_key) as hold:
        yield hold


@app.post("/tenants/{tenant}/streams")
async def stream(
    prompt: Prompt, hold: Annotated[AsyncHold, Depends(get_stream_hold)]
) -> StreamingResponse:
    """A client that leaves early pays for the words generated until then."""
    hold.report({"cost": 0})

    async def lines() -> AsyncIterator[str]:
        cost = 0
        async for word in provider.generate(prompt.text, prompt.max_words):
            cost += provider.WORD_PRICE
            hold.report({"cost": cost})
            yield f"{word}\n"

    return StreamingResponse(lines(), media_type="text/plain")


@app.exception_handler(BudgetExceededError)
async def refused(request: Request, error: BudgetExceededError) -> JSONResponse:
    names = "scope", "resource", "requested", "limit", "consumed", "reserved", "remaining"
    fields = {name: getattr(error, name) for name in (*names, "resets_at")}
    return JSONResponse(jsonable_encoder(fields), 429)


@app.exception_handler(BudgetStoreError)
async def failed(request: Request, error: BudgetStoreError) -> JSONResponse:
    for kind, status in STATUSES.items():
        if isinstance(error, kind):
            return JSONResponse({"detail": str(error)}, status)
    raise error
