"""The LLM judge's settings."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

from textgauge.core.errors import SettingsError
from textgauge.core.metric import Metric, Needed, OpenSetting
from textgauge.core.rows import Row
from textgauge.core.settings import setting
from textgauge.core.spelling import option
from textgauge.metrics.llm.prompts import AUTO, BUILT_IN, check_name
from textgauge.models.llm.endpoint import checked_url


@dataclass(frozen=True, kw_only=True)
class LLM(Metric):
    """A chat model's verdict by a rubric, with its reason.

    A row scores 1 for a pass and 0 for a fail, and is unscored if it gets no verdict. The texts are sent to the
    OpenAI-compatible endpoint that `base_url` names.
    """

    kind: ClassVar[str] = "llm"
    scorer_path: ClassVar[str] = "textgauge.metrics.llm.scorer:LLMScorer"
    cost: ClassVar[int] = 3
    fact_keys: ClassVar[tuple[str, ...]] = ("prompt",)
    gives_reasons: ClassVar[bool] = True
    unsigned: ClassVar[tuple[str, ...]] = (
        "api_key_env",
        "headers_env",
        "max_calls",
        "concurrency",
        "timeout",
        "retries",
        "max_tokens",
    )
    """The settings that decide whether a row gets a verdict, and not which. A signature leaves them out."""

    base_url: str | None = setting(None, "The endpoint, such as http://127.0.0.1:8080/v1. There is no default.")
    model: str | None = setting(None, "The model's name at that endpoint.")
    rubric: str = setting(AUTO, "correctness, faithfulness, quality, your own words, or a .txt or .md file of them.")
    reasoning_effort: str | None = setting(None, "How long a reasoning model thinks, such as low or high.")
    api_key_env: str | None = setting(None, "The name of the environment variable that holds the key.")
    headers_env: str | None = setting(None, "The name of an environment variable with more headers, one a line.")
    max_calls: int | None = setting(None, "The most HTTP calls, retries included. Later rows are unscored.", low=0)
    concurrency: int = setting(
        4, "The most calls under way at once. Fewer if the endpoint is overloaded.", low=1, high=256
    )
    timeout: float = setting(60.0, "The most seconds that one call may take, less its wait behind others.")
    retries: int = setting(3, "How many times a failed call is made again.", low=0, high=100)
    max_tokens: int = setting(1024, "The most tokens in a reply at first, thinking included.", low=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.base_url is not None:
            object.__setattr__(self, "base_url", checked_url(self.base_url))
        check_name(self.rubric)
        if self.timeout <= 0:
            raise SettingsError(f"llm cannot take timeout={self.timeout:g}. Give a number of seconds above 0.")

    @property
    def needs(self) -> tuple[Needed, ...]:
        return BUILT_IN[self.rubric].needs if self.rubric in BUILT_IN else ()

    def reads(self, row: Row) -> object:
        return row.candidate, row.references, row.question, row.source

    def open_setting(self, *, streaming: bool) -> OpenSetting | None:
        """A stream cannot tell a row that lost its reference from one that needs none, so it never takes quality."""
        names = tuple(name for name, rubric in BUILT_IN.items() if rubric.needs or not streaming)
        return OpenSetting("rubric", names) if self.rubric == AUTO else None

    def allowed_by(self, given: Metric | None) -> Self:
        """This metric from a stored run, for new rows, if the user has named its endpoint in `given`.

        A run that came from elsewhere must not choose where texts go, nor a file to send with them.
        """
        own = self.rubric not in (AUTO, *BUILT_IN)
        if not isinstance(given, LLM) or given.base_url != self.base_url or (own and given.rubric != self.rubric):
            remedy = option("metrics", f"llm:name={self.label},base_url={self.base_url}")
            raise SettingsError(
                f"The scores of {self.label} came from {self.base_url}, and texts go only to an endpoint that you "
                f"name. To send them there, give {remedy}{' with the same rubric' if own else ''}"
            )
        return replace(self, **{key: getattr(given, key) for key in self.unsigned})
