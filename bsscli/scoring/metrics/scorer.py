"""A comparison's scores: correlate, tabulate every pair, pair, and say what is odd."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral

import numpy as np

from bsscli.arrays import Array
from bsscli.errors import InputError, UsageError, suggestion
from bsscli.kernels.threads import each, serial_blas
from bsscli.scoring.metrics import mir
from bsscli.scoring.metrics.bss_eval import bss_eval
from bsscli.scoring.metrics.comparison import Comparison, Selection
from bsscli.scoring.metrics.correlate import Correlations, correlate
from bsscli.scoring.metrics.delay import delays
from bsscli.scoring.metrics.measures import CEILING_DB, best_pairing, ratio_db, si_sdr_of

ENGINES = ["bsscli", "mir_eval"]
MAX_SIGNALS = 64  # references times the channels of an image
MAX_FILTER_LENGTH = 8192
_MAX_UNKNOWNS = MAX_SIGNALS * 512  # signals times the filter's length
_BATCH = 1 << 18  # correlations of references, over the windows that are solved together
_LOST_DB, _GAP_DB = 3, 1  # a delay is looked for below this SDR, or where SI-SDR lies this far below it
_Figures = dict[str, Array]


@dataclass(frozen=True)
class Options:
    window: int | None = None  # samples; with it, every window is scored too
    hop: int | None = None  # the window, by default
    filter_length: int = 512
    engine: str = "bsscli"

    def __post_init__(self) -> None:
        for name in ("window", "hop", "filter_length"):
            if (value := getattr(self, name)) is not None and not (isinstance(value, Integral) and int(value) > 0):
                raise UsageError(f"{name} must be a whole number of samples, 1 or more, not {value!r}")
            object.__setattr__(self, name, value and int(value))  # numpy's narrow integers overflow
        if self.hop and not (self.window and self.window <= 16 * self.hop):
            raise UsageError("a hop needs a window, of no more than 16 hops")
        if self.filter_length > MAX_FILTER_LENGTH:
            raise UsageError(f"the filter can have at most {MAX_FILTER_LENGTH} taps")
        if self.engine not in ENGINES:
            raise UsageError(f"there is no engine {self.engine!r}; {suggestion(str(self.engine), ENGINES)}")
        if self.engine == "mir_eval" and self.filter_length != mir.FILTER_LENGTH:
            raise UsageError(f"mir_eval's filter always has {mir.FILTER_LENGTH} taps")


@dataclass(frozen=True)
class Measures:
    """In dB but for `pcc`, with a row for each reference. NaN where a reference is silent.

    A reference without an estimate scores as the mixture does, or as silence if there is none.
    """

    sdr: Array
    sir: Array
    sar: Array
    si_sdr: Array
    pcc: Array
    nmse: Array
    isr: Array | None = None  # for images
    sdr_improvement: Array | None = None  # over the mixture, if there is one
    sir_improvement: Array | None = None
    sar_improvement: Array | None = None
    si_sdr_improvement: Array | None = None

    def by_name(self) -> _Figures:
        return {name: values for name in MEASURES if (values := getattr(self, name)) is not None}


MEASURES = [measure.name for measure in fields(Measures)]


@dataclass(frozen=True, kw_only=True)
class Windows(Measures):
    """Measures of shape (reference, window), under the pairing of the whole."""

    starts: Array  # (window,), in samples
    length: int


@dataclass(frozen=True, kw_only=True)
class Scores(Measures):
    pairing: Array  # each reference's estimate, or -1
    delay: Array  # samples by which it is late, where a shift would clearly raise its score
    warnings: list[str] = field(default_factory=list)
    windows: Windows | None = None


def score(comparison: Comparison, options: Options) -> Scores:
    _check_size(comparison, options)
    with serial_blas():
        views = comparison.views()
        wholes = [Correlations.stack([correlate(view, 0, comparison.length, options.filter_length)]) for view in views]
        audible = _audible(comparison, wholes)
        tables = each(_tabulate, wholes)
        pairing, by_score = (_pair(views, tables, audible, settled) for settled in (comparison.settled, {}))
        spans = [(0, comparison.length)]
        found = _merge([_pick(*both, spans, pairing, options) for both in zip(views, tables, strict=True)])
        figures = {name: rows[:, 0] for name, rows in found.items()}
        delay = _delays(views, figures, pairing)
        windows = _windows(views, pairing, options)
    warnings = comparison.warnings + _warnings(comparison, figures, pairing, audible, delay)
    if odd := [comparison.references[k].name for k in comparison.settled if audible[k] and by_score[k] != pairing[k]]:
        warnings.append(f"the names pair the estimates, though the scores would pair {', '.join(odd)} otherwise")
    return Scores(**figures, pairing=pairing, delay=delay, warnings=warnings, windows=windows)


def _check_size(comparison: Comparison, options: Options) -> None:
    signals, taps = len(comparison.references) * len(comparison.mics[0]), options.filter_length
    if max(signals, len(comparison.estimates)) > MAX_SIGNALS:
        raise InputError(f"at most {MAX_SIGNALS} signals can be compared, each channel of an image counting as one")
    if signals * taps > _MAX_UNKNOWNS:
        raise InputError(f"for {signals} signals, the filter can have at most {_MAX_UNKNOWNS // signals} taps")
    length = min(comparison.length, options.window or comparison.length)
    if length <= signals * taps:  # so many unknowns would fit any estimate at all
        what = "clip" if length == comparison.length else "window"
        remedy = f" or a filter length below {length // signals}" if length > 2 * signals else ""
        raise InputError(
            f"a {what} of {length} samples is too short for BSS Eval, which fits {signals} x {taps} filter taps to it; "
            f"use a longer {what}{remedy}"
        )
    if options.engine == "mir_eval":
        mir.check_size(signals, comparison.length)


def _audible(comparison: Comparison, wholes: list[Correlations]) -> Array:
    """Which references hold sound. It is an error if none does, or if two are alike wherever they are heard."""
    count = len(comparison.references)
    heard = np.stack([whole.variances[0, :count] > 0 for whole in wholes])
    if not heard.any():
        raise InputError("every reference is silent, so there is nothing to compare with")
    alike = np.stack([whole.coefficients[0, :count] > 1 - 1e-6 for whole in wholes])
    twins = alike.any(axis=0) & (alike | ~(heard[:, None] | heard[..., None])).all(axis=0)
    for first, second in np.argwhere(np.triu(twins, 1)):
        names = f"{comparison.references[first].name} and {comparison.references[second].name}"
        raise InputError(f"{names} are the same signal, so no estimate can be told from the other; remove one")
    return np.asarray(heard.any(axis=0))


def _tabulate(found: Correlations) -> _Figures:
    """Every measure for every pair, (window, track after the references, reference)."""
    count = found.lagged.shape[-2]
    pcc, silent = found.coefficients[:, count:], found.variances == 0
    tables = bss_eval(found) | {"si_sdr": si_sdr_of(pcc)}
    tables = {name: np.where(silent[:, count:, None], -CEILING_DB, table) for name, table in tables.items()}
    tables |= {"pcc": pcc, "nmse": ratio_db(1 - pcc**2, 1)}
    return {name: np.where(silent[:, None, :count], np.nan, table) for name, table in tables.items()}


def _pair(views: list[Selection], tables: list[_Figures], audible: Array, settled: Mapping[int, int]) -> Array:
    """For the best mean SIR, as BSS Eval does. Where some must be left over, SDR: noise alone can have a good SIR."""
    count = sum(len(view.members) for view in views)
    measure = "sir" if count == audible.sum() else "sdr"
    merit = np.empty((count, len(audible)))
    for view, table in zip(views, tables, strict=True):
        merit[view.members] = table[measure][0, : len(view.members)]
    pairing = np.array([settled.get(k, -1) for k in range(len(audible))])
    rows, columns = np.setdiff1d(range(len(audible)), list(settled)), np.setdiff1d(range(count), pairing)
    best = best_pairing(np.nan_to_num(merit.T[np.ix_(rows, columns)], nan=-2 * CEILING_DB))
    pairing[rows] = np.append(columns, -1)[best]
    return pairing


def _pick(
    view: Selection, tables: _Figures, spans: Sequence[tuple[int, int]], pairing: Array, options: Options
) -> _Figures:
    """The measures (reference, window) of this view's pairs and of references that have none; NaN for the others."""
    here = np.isin(pairing, view.members)
    rows, columns = np.searchsorted(view.members, pairing) * here, np.arange(len(pairing))
    own = {name: np.where(here, table[:, rows, columns], np.nan) for name, table in tables.items()}
    unmixed = {name: table[:, -1].copy() for name, table in tables.items()}
    if options.engine == "mir_eval":
        for window, span in enumerate(spans):
            block, audible = view.read(*span), ~np.isnan(tables["sdr"][window, 0])
            _second_opinion(block, len(pairing) + rows, audible, own, window)
            if view.comparison.mixture:
                _second_opinion(block, np.full_like(rows, -1), audible, unmixed, window)
    stand_in = _stand_in(unmixed, bool(view.comparison.mixture))
    own = {name: np.where(pairing < 0, stand_in[name], figures) for name, figures in own.items()}
    if view.comparison.mixture:
        own |= {f"{name}_improvement": own[name] - unmixed[name] for name in ("sdr", "sir", "sar", "si_sdr")}
    return {name: figures.T for name, figures in own.items()}


def _stand_in(last: _Figures, is_mixture: bool) -> _Figures:
    """What a missing estimate scores. A mixture's SAR and ISR beat any estimate's, so its SDR stands for them."""
    if is_mixture:
        return last | dict.fromkeys(("sar", "isr"), last["sdr"])
    return {name: 0 * figures - CEILING_DB * (name not in ("pcc", "nmse")) for name, figures in last.items()}


def _second_opinion(block: Array, tracks: Array, audible: Array, figures: _Figures, window: int) -> None:
    """Replace a window's BSS Eval figures by mir_eval's, wherever it has any: it refuses silence."""
    references = block[: len(tracks)]
    wanted = figures["sdr"][window] > -CEILING_DB
    if wanted.any():
        estimates = np.where(wanted[:, None, None], block[tracks], references)
        for name, row in mir.mir_eval(references[audible], estimates[audible]).items():
            figures[name][window, wanted] = row[wanted[audible]]


def _merge(parts: list[_Figures]) -> _Figures:
    """A pair has figures in one view. A reference without an estimate has them in all, and gets the worst."""
    return {name: (np.fmax if name == "nmse" else np.fmin).reduce([part[name] for part in parts]) for name in parts[0]}


def _windows(views: list[Selection], pairing: Array, options: Options) -> Windows | None:
    if not options.window:
        return None
    length = views[0].comparison.length
    size = min(options.window, length)
    starts = np.arange(0, length - size + 1, options.hop or size)
    together = max(1, _BATCH // options.filter_length // (len(pairing) * len(views[0].channels)) ** 2)

    def figures(view: Selection, spans: list[tuple[int, int]]) -> _Figures:
        found = Correlations.stack([correlate(view, *span, options.filter_length) for span in spans])
        return _pick(view, _tabulate(found), spans, pairing, options)

    spans = [(int(start), int(start) + size) for start in starts]
    parts = [_merge([figures(view, spans[i : i + together]) for view in views]) for i in range(0, len(spans), together)]
    return Windows(**{name: np.hstack([part[name] for part in parts]) for name in parts[0]}, starts=starts, length=size)


def _delays(views: list[Selection], figures: _Figures, pairing: Array) -> Array:
    """A delay that the filter covers opens a gap between SDR and SI-SDR. A longer one ruins both, and the pairing."""
    count = len(pairing)
    lost = figures["sdr"] < _LOST_DB
    suspect = lost | (figures["sdr"] > figures["si_sdr"] + _GAP_DB) | ("isr" in figures)
    delay = np.zeros(count, int)
    for view in views:
        tracks = {e: count + row for row, e in enumerate(view.members)}
        candidates = {
            int(k): list(tracks.values()) if lost[k] else [tracks[pairing[k]]]
            for k in np.flatnonzero(suspect & np.isin(pairing, view.members))
        }
        for k, lag in delays(view, candidates).items():
            delay[k] = lag
    return delay


def _warnings(comparison: Comparison, figures: _Figures, pairing: Array, audible: Array, delay: Array) -> list[str]:
    references, estimates = ([track.name for track in group] for group in (comparison.references, comparison.estimates))
    said = [f"{name} is left over: it has no reference" for e, name in enumerate(estimates) if e not in pairing]
    for k, name in enumerate(references):
        if audible[k] and pairing[k] < 0:
            said.append(f"{name} has no estimate, so it scores as {'the mixture' if comparison.mixture else 'silence'}")
        elif np.isnan(figures["sdr"][k]):
            said.append(f"{name} is silent where it is compared, so it has no scores")
        elif figures["pcc"][k] == 0:
            said.append(f"{estimates[pairing[k]]} is silent, so it scores {-CEILING_DB:.0f} dB")
    if audible.sum() == 1:
        said.append(f"one reference alone has no interference, so its SIR is the ceiling of {CEILING_DB:.0f} dB")
    for lag in np.unique(delay[delay != 0]):
        names = ", ".join(references[k] for k in np.flatnonzero(delay == lag))
        when = f"{abs(lag)} sample{'s' if abs(lag) > 1 else ''} {'late' if lag > 0 else 'early'}"
        said.append(f"a constant delay lowers the scores: the estimate is {when} for {names}")
    return said
