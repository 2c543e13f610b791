"""OpenAI's speech and transcription, which other servers speak too."""

import math
import struct

from budgetstore.llm.wires.formats import forms
from budgetstore.llm.wires.wire import (
    NO_CAP_FIELD,
    Json,
    Part,
    Reader,
    Request,
    Unbounded,
    Wire,
    text_of,
)

# Bytes for a second of compressed audio. Opus goes no lower than 6 kbit/s.
LEAST_A_SECOND, USUAL_A_SECOND = 750, 8_000
GROQS_LEAST = 10  # seconds, which Groq bills for any shorter audio
# For the models that are billed by the token: the tokens for a second of audio, and of its text.
MOST_TOKENS, USUAL_TOKENS = (32, 16), (17, 4)


class Speech(Wire):
    """A model that is billed by the token is refused, as nothing bounds how long it speaks."""

    maker, flavor = "openai", "embeddings"
    priced_by = ({"input_mchars"},)
    framing = None
    output = streamed_output = text_of("no text")
    reports_tokens = False
    cap, least_cap = 0, NO_CAP_FIELD

    def read_request(self) -> None:
        self.streams = True  # the caller may play the audio as it arrives
        self.size = 0
        self.reach.units["input_characters"] = len(self.body["input"])

    def parts(self, reply: Json, read: Reader) -> list[Part]:
        return [Part(dict(self.reach.units))]


class Transcription(Wire):
    maker, flavor = "openai", "embeddings"
    telltales = ("file", "url", "file_url")
    priced_by = ({"audio_hours"}, {"input_mtok", "output_mtok"})
    in_usage = b'"usage"'
    output = streamed_output = text_of("text", "delta")
    reports_tokens = False
    least_cap = NO_CAP_FIELD

    @classmethod
    def parse(cls, request: Request) -> Json:
        return forms.parse(request)

    def read_request(self) -> None:
        files = self.body.get("file")
        if not isinstance(files, list) or not isinstance(audio := files[0], bytes):
            raise Unbounded("it has no audio file, so nothing bounds the length of its audio")
        self.size -= len(audio)
        self._stated = _stated_seconds(audio)
        self._likely = self._stated or len(audio) / USUAL_A_SECOND
        most = max(math.ceil(self._stated or len(audio) / LEAST_A_SECOND), GROQS_LEAST)
        self.reach.units |= _seconds(most)
        self.reach.added_input, self.cap = (most * each for each in MOST_TOKENS)

    def parts(self, reply: Json, read: Reader) -> list[Part]:
        usage = reply["usage"] if isinstance(reply.get("usage"), dict) else {}
        reported = (
            usage.get("seconds") or usage.get("prompt_audio_seconds") or reply.get("duration")
        )
        least = GROQS_LEAST if self.headers.get("host") == "api.groq.com" else 0
        seconds = max(math.ceil(float(reported or self._likely)), least)
        if usage.get("input_tokens"):
            heard = (usage.get("input_token_details") or {}).get("audio_tokens")
            counts = {
                "input_tokens": usage["input_tokens"],
                "output_tokens": usage["output_tokens"],
            }
            counts["input_audio_tokens"] = usage["input_tokens"] if heard is None else heard
            return [Part(counts | _seconds(seconds))]
        if reported:
            return [Part(_seconds(seconds))]
        heard, written = (seconds * each for each in USUAL_TOKENS)
        counts = {"input_tokens": heard, "input_audio_tokens": heard, "output_tokens": written}
        return [Part(counts | _seconds(seconds), estimated=True)]


def _seconds(seconds: int) -> dict[str, int]:
    return {"audio_seconds": seconds, "input_audio_seconds": seconds}


def _stated_seconds(audio: bytes) -> float | None:
    """The length of a WAV or FLAC file, by its header."""
    if audio[:4] == b"RIFF" and audio[8:16] == b"WAVEfmt " and len(audio) >= 36:
        encoding, channels, rate, _, _, bits = struct.unpack_from("<HHIIHH", audio, 20)
        a_second = channels * rate * bits // 8
        return len(audio) / a_second if encoding in (1, 3) and a_second else None  # uncompressed
    if audio[:4] == b"fLaC":
        packed = int.from_bytes(audio[18:26])
        rate, samples = packed >> 44, packed & (2**36 - 1)
        return samples / rate if rate and samples else None
    return None
