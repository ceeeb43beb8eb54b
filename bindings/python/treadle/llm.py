"""Language models: chat and text generation. docs/llm.md is the manual."""

import contextlib
import ctypes
import json
import operator
import os
import secrets
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, TypeAlias, TypedDict, Unpack

from . import _dtypes, errors
from ._array import Array
from ._c import c, choices, exception
from ._call import adopt
from ._device import Device, _byte_count, as_device
from ._files import Progress, _Callbacks, _encode, _file_error

__all__ = ["Conversation", "Model", "Options", "Reply", "Usage", "fetch", "load"]

Messages: TypeAlias = Sequence[Mapping[str, Any]]
_PATH_BYTES = 8192


class Options(TypedDict, total=False):
    """The fields of `td_llm_options`. What is left out, or None, is as the checkpoint recommends."""

    tokens: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    min_p: float | None
    repetition_penalty: float | None
    presence_penalty: float | None
    frequency_penalty: float | None
    penalty_window: int | None
    seed: int | None
    stop: str | Sequence[str] | None
    ignore_end: bool | None
    run_ahead: bool | None


class Usage(NamedTuple):
    prompt_tokens: int
    reused_tokens: int
    """Those of the prompt that were in the cache."""
    reply_tokens: int


def _check(function: Callable[..., Any], *arguments: Any) -> Any:
    result = function(*arguments, error := c.td_error())
    if error.status:
        raise exception(error)
    return result


def _set(struct: Any, name: str, value: Any) -> None:
    """ctypes would drop an integer's high bits."""
    is_real = isinstance(getattr(struct, name), float)
    with errors.translated(name):
        if isinstance(value, str | bytes):
            raise TypeError(f"expected a number, not {value!r}")
        number = float(value) if is_real else operator.index(value)
    setattr(struct, name, number)
    if not is_real and getattr(struct, name) != number:
        raise errors.ArgumentError(f"{name} is out of range: {value}")


def _token_array(tokens: Iterable[int]) -> Any:
    with errors.translated("tokens"):
        if isinstance(tokens, str | bytes):
            raise TypeError(f"expected a sequence of integers, not {type(tokens).__name__}")
        ids = [operator.index(token) for token in (tokens.tolist() if hasattr(tokens, "tolist") else tokens)]
    array = (ctypes.c_int32 * len(ids))(*ids)
    if list(array) != ids:
        raise errors.ArgumentError(f"token {max(ids, key=abs)} is outside any vocabulary")
    return array


def _text_prompt(prompt: str | Iterable[int], special: bool = True) -> Any:
    if not isinstance(prompt, str):
        tokens = _token_array(prompt)
        return c.td_llm_prompt(tokens=tokens, token_count=len(tokens))
    with errors.translated("the text"):
        text = prompt.encode()
    return c.td_llm_prompt(text=text, text_size=len(text), is_plain=not special)


def _chat_prompt(messages: Messages, variables: Mapping[str, Any] | None, template: str | None) -> Any:
    if isinstance(messages, str | Mapping):
        raise errors.DTypeError('messages must be a list such as [{"role": "user", "content": "Hello"}]')
    with errors.translated("messages"):
        given = {**(variables or {}), "messages": [dict(message) for message in messages]}
        text = json.dumps(given, ensure_ascii=False).encode()
    source = None if template is None else _encode(template, "a template")
    return c.td_llm_prompt(variables=text, chat_template=source)


def _bytes_of(struct: Any) -> bytes:
    """The `text` of a piece or a td_string, which ctypes would end at its first zero."""
    return ctypes.string_at(
        ctypes.c_void_p.from_buffer(struct, type(struct).text.offset).value or 0, struct.size
    )


def fetch(name: str | os.PathLike[str], *, progress: Progress | None = None) -> Path:
    """The path of a model on the Hugging Face hub, which is downloaded into the hub's cache if need be.

    `name` is OWNER/MODEL or OWNER/MODEL/FILE.gguf, with an optional @REVISION after MODEL. An existing path is
    returned as it is.
    """
    with errors.translated("the model's name"):
        given = _encode(os.fsdecode(name), "a path")
    callbacks, path, error = _Callbacks(progress), ctypes.create_string_buffer(_PATH_BYTES), c.td_error()
    with callbacks.raising():
        if c.td_llm_fetch(given, path, len(path), callbacks.progress, None, error):
            raise _file_error(error, given)
    return Path(os.fsdecode(path.value))


def load(
    name: str | os.PathLike[str], *, device: Device | None = None, progress: Progress | None = None
) -> "Model":
    """A folder, a GGUF file or a name that `fetch` takes, with its weights on the device."""
    model = Model(name, device=device, progress=progress)
    model._load()
    return model


class Model:
    """A model's settings and tokenizer. Unless `load` made it, its weights are loaded when first needed."""

    family: str
    context: int
    """The most tokens that it can see."""
    vocabulary: int
    end_tokens: tuple[int, ...]

    def __init__(
        self, name: str | os.PathLike[str], *, device: Device | None = None, progress: Progress | None = None
    ) -> None:
        self.path = fetch(name, progress=progress)
        self._device, self._progress, self._is_loaded = device, progress, False
        self._lock = threading.RLock()
        self._idle: list[Conversation] = []
        self._handle = _check(c.td_llm_open, os.fsencode(self.path))
        self._finalizer = weakref.finalize(self, c.td_llm_close, self._handle)
        c.td_llm_describe(self._handle, info := c.td_llm_info())
        self.family, self.context, self.vocabulary = info.family.decode(), info.context, info.vocabulary
        self.end_tokens = tuple(info.end_tokens[i] for i in range(info.end_token_count))

    def _load(self) -> Device:
        with self._lock:
            self._device = device = as_device(self._device)
            if not self._is_loaded:
                callbacks = _Callbacks(self._progress)
                with device._context as context, callbacks.raising():
                    _check(c.td_llm_load, self._handle, context, callbacks.progress, None)
                    self._is_loaded = True
                    self._finalizer.detach()
                    weakref.finalize(self, device._context.garbage.append, (c.td_llm_close, self._handle))
            return device

    def conversation(
        self, *, context: int = 0, cache: Any = None, reserve: int = 0, pass_tokens: int = 0
    ) -> "Conversation":
        """A cache of its own over the same weights. The arguments are the fields of `td_llm_conversation_desc`."""
        descriptor = c.td_llm_conversation_desc(cache_dtype=0 if cache is None else _dtypes.to_code(cache))
        for name, value in (("context", context), ("reserve", reserve), ("pass_tokens", pass_tokens)):
            _set(descriptor, name, value)
        return Conversation(self, descriptor)

    def _borrow(self) -> "Conversation":
        """One that no unfinished reply is using. It is appended to `_idle` when it is free again."""
        with self._lock:
            return self._idle.pop() if self._idle else self.conversation()

    def _reply(self, prompt: Any, options: Options) -> "Reply":
        conversation = self._borrow()
        try:
            reply = conversation._start(prompt, options)
        except BaseException:
            self._idle.append(conversation)
            raise
        reply._on_end = weakref.finalize(reply, self._idle.append, conversation)
        return reply

    def chat(
        self,
        messages: Messages,
        *,
        variables: Mapping[str, Any] | None = None,
        template: str | None = None,
        **options: Unpack[Options],
    ) -> "Reply":
        """The assistant's reply to the whole chat so far, in pieces of text. Earlier turns are not computed again.

        `variables`, such as "tools" or "enable_thinking", go to the chat template, which `template` replaces.
        """
        return self._reply(_chat_prompt(messages, variables, template), options)

    def generate(self, prompt: str | Iterable[int], **options: Unpack[Options]) -> "Reply":
        """The continuation of a text or of tokens, in pieces of text."""
        return self._reply(_text_prompt(prompt), options)

    def logits(self, tokens: Iterable[int], *, first: int = 0) -> Array:
        """The scores for the token after each of `tokens` from number `first` on, a row for each."""
        conversation = self._borrow()
        try:
            return conversation.logits(tokens, first=first)
        finally:
            self._idle.append(conversation)

    def _tokens(self, prompt: Any) -> list[int]:
        tokens, count = ctypes.POINTER(ctypes.c_int32)(), ctypes.c_size_t()
        with self._lock:
            _check(c.td_llm_encode, self._handle, prompt, tokens, count)
            return tokens[: count.value] if count.value else []

    def _text(self, function: Callable[..., Any], *arguments: Any) -> str:
        with self._lock:
            _check(function, self._handle, *arguments, text := c.td_string())
            return _bytes_of(text).decode()

    def encode(self, text: str, *, special: bool = True) -> list[int]:
        """The tokens that `generate` would start from. Unless `special`, special tokens' names are plain text."""
        return self._tokens(_text_prompt(text, special))

    def encode_chat(
        self, messages: Messages, *, variables: Mapping[str, Any] | None = None, template: str | None = None
    ) -> list[int]:
        """The tokens that `chat` would start from."""
        return self._tokens(_chat_prompt(messages, variables, template))

    def render(
        self, messages: Messages, *, variables: Mapping[str, Any] | None = None, template: str | None = None
    ) -> str:
        """The text that the chat template makes of the messages."""
        return self._text(c.td_llm_render, _chat_prompt(messages, variables, template))

    def decode(self, tokens: Iterable[int]) -> str:
        """The text of the tokens, without the special ones."""
        array = _token_array(tokens)
        return self._text(c.td_llm_decode, array, len(array))

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        dtype: Any = None,
        shard_bytes: int = 0,
        progress: Progress | None = None,
    ) -> None:
        """Writes a GGUF file that llama.cpp runs too, with its matrices in a `dtype` such as "q4_k"."""
        code = c.td_dtype_from_name(_encode(dtype, "dtype")) if isinstance(dtype, str) else 0
        callbacks = _Callbacks(progress)
        descriptor = c.td_llm_save_desc(
            path=_encode(os.fsdecode(path), "a path"),
            dtype=code or (0 if dtype is None else _dtypes.to_code(dtype)),
            shard_bytes=_byte_count("shard_bytes", shard_bytes),
            progress=callbacks.progress,
        )
        with self._lock, as_device(self._device)._context as context, callbacks.raising():
            _check(c.td_llm_save, self._handle, context, descriptor)

    def __repr__(self) -> str:
        return f"<treadle.llm.Model {str(self.path)!r}: {self.family}, a context of {self.context}>"


class Conversation:
    """A cache of keys and values, and one reply at a time: starting another cancels the last."""

    def __init__(self, model: Model, descriptor: Any) -> None:
        # The C conversation keeps the C model alive. Holding the Python one too would make a cycle.
        self._device, self._lock, self._model = model._load(), model._lock, model._handle
        self._replies = 0
        with self._entered():
            self._handle = _check(c.td_llm_conversation_create, self._model, descriptor)
            weakref.finalize(
                self, self._device._context.garbage.append, (c.td_llm_conversation_destroy, self._handle)
            )

    @contextlib.contextmanager
    def _entered(self) -> Iterator[int]:
        with self._lock, self._device._context as context:
            yield context

    def _options(self, given: Options) -> Any:
        c.td_llm_default_options(self._model, options := c.td_llm_options())
        options.seed, options.run_ahead = secrets.randbits(63), True
        for name, value in given.items():
            if name not in Options.__annotations__:
                raise errors.DTypeError(
                    f"there is no option {name!r}; there are {', '.join(Options.__annotations__)}"
                )
            if name == "stop" and value is not None:
                stops = [
                    _encode(stop, "a stop")
                    for stop in (value if isinstance(value, list | tuple) else [value])
                ]
                options.stops, options.stop_count = (ctypes.c_char_p * len(stops))(*stops), len(stops)
            elif value is not None:
                _set(options, name, value)
        return options

    def _start(self, prompt: Any, options: Options) -> "Reply":
        with self._entered():
            self._replies += 1
            _check(c.td_llm_start, self._handle, prompt, self._options(options))
            # To C, no tokens means no limit.
            return Reply(self, "length" if options.get("tokens") == 0 else None)

    def chat(
        self,
        messages: Messages,
        *,
        variables: Mapping[str, Any] | None = None,
        template: str | None = None,
        **options: Unpack[Options],
    ) -> "Reply":
        """As `Model.chat`."""
        return self._start(_chat_prompt(messages, variables, template), options)

    def generate(self, prompt: str | Iterable[int], **options: Unpack[Options]) -> "Reply":
        """As `Model.generate`."""
        return self._start(_text_prompt(prompt), options)

    def logits(self, tokens: Iterable[int], *, first: int = 0) -> Array:
        """As `Model.logits`. A negative `first` counts from the end."""
        array = _token_array(tokens)
        if not -len(array) <= first < len(array):
            raise errors.ArgumentError(f"logits: first is {first}, but there are {len(array)} tokens")
        with self._entered() as context:
            self._replies += 1
            scope = c.td_scope_begin(context)
            try:
                return adopt(
                    self._device, c.td_llm_logits(self._handle, array, len(array), first % len(array))
                )
            finally:
                c.td_scope_end(scope, None)


_Finish: TypeAlias = Literal["end", "stop", "length", "context", "cancelled"]
_FINISHES: dict[int, Any] = {code: name for name, code in choices("TD_LLM_FINISH_").items() if code}


class Reply(Iterator[str]):
    """A reply that is being written. Iterating waits for each piece of its text; `poll` never waits."""

    finish: _Finish | None
    """Why it ended; None until then."""
    tokens: list[int]
    """So far, with any end token."""
    usage: Usage

    def __init__(self, conversation: Conversation, finish: _Finish | None) -> None:
        self._conversation, self._number = conversation, conversation._replies
        self._on_end: Callable[[], object] = lambda: None
        self.finish, self.tokens = finish, []
        c.td_llm_conversation_usage(conversation._handle, usage := c.td_llm_usage())
        self.usage = Usage(usage.prompt_tokens, usage.reused_tokens, 0)

    def _advance(self, function: Callable[..., Any]) -> str:
        conversation, piece = self._conversation, c.td_llm_piece()
        with conversation._entered():
            if self._number != conversation._replies:
                self.finish = self.finish or "cancelled"
            if self.finish:
                return ""
            try:
                _check(function, conversation._handle, piece)
                text = _bytes_of(piece).decode()
            finally:
                self.finish = _FINISHES.get(piece.finish)
                if self.finish:
                    self._on_end()
        if piece.token >= 0:
            self.tokens.append(piece.token)
            self.usage = self.usage._replace(reply_tokens=len(self.tokens))
        return text

    def poll(self) -> str:
        """The next piece if the device has it, else "". Call it, once a frame for instance, until `finish` is set."""
        return self._advance(c.td_llm_poll)

    def cancel(self) -> None:
        """Ends the reply. The cache keeps what has been computed."""
        with self._conversation._entered():
            if not self.finish and self._number == self._conversation._replies:
                c.td_llm_cancel(self._conversation._handle)
            self.finish = self.finish or "cancelled"
            self._on_end()

    close = cancel

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        while not self.finish:
            if text := self._advance(c.td_llm_next):
                return text
        raise StopIteration
