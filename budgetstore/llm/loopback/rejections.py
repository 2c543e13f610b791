"""The errors with which servers reject a field of a request."""

from budgetstore.llm.loopback.replies import Json, Served

CAPS = ("max_completion_tokens", "max_tokens", "max_output_tokens", "maxOutputTokens")


def rejection(served: Served) -> tuple[int, Json] | None:
    """The status and body of the error that this request has earned, if any."""
    reply = served.reply
    fields = served.body | served.body.get("generationConfig", {})
    problems = [
        {
            "type": "extra_forbidden",
            "loc": ["body", name],
            "msg": "Extra inputs are not permitted",
            "input": fields[name],
        }
        for name in reply.rejects
        if name in fields
    ]
    if problems:
        message = {"detail": problems}
        return 422, {"object": "error", "message": message, "type": "invalid_request_error"}
    for name in CAPS:
        if reply.most_output is not None and (fields.get(name) or 0) > reply.most_output:
            text = (
                f"{name} is too large: {fields[name]}. This model supports at most "
                f"{reply.most_output} completion tokens, whereas you provided {fields[name]}."
            )
            error = {"type": "invalid_request_error", "param": name, "code": "invalid_value"}
            return 400, {"error": error | {"message": text}}
    return None
