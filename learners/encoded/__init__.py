"""Features of keys, text and dates.

**`encoded`** gives its `base` more features, as in `Grid("encoded", base="arf")`. They come from earlier rows and
revealed labels only, and are computed once for a bank. A value's **history** is the faded mean of its labels, shrunk to
the stream's as if by `prior` rows; for classes, it is log odds against the stream's.

- The stream gives its recent history.
- A key or category gives its history at fades of 1, 0.99 and 0.9, and its log count, for at most 32 columns.
- A column of numbers gives the history of each whole value, which may be a key, for at most 8 columns.
- A key also gives how far each of those 8 lies from the key's usual one, and the time since it was last seen. That is
  for 4 columns: keys first, then numbers.
- A date gives its parts, and the histories of its hour and weekday.
- Text gives the sum, least and most of the histories of up to 1,000 different words, its length, and `words` hashed
  counts.
- A number with gaps gives whether it is missing. There are 16 such flags, which further columns share.

Histories lie in a table of `capacity` entries, 262,144 by default, where the stalest make room. With over 8 classes a
history is only the value's latest class, and with over 32 there is none. A base other than `adagrad` sees a column of
over 32 categories through its histories alone.
"""

from collections.abc import Hashable

from learners.declaration import Cost, Learner
from learners.encoded.layout import layout_of
from learners.params import Param, Setting
from learners.rows import declared
from learners.schema import TEXT, Schema


def _sharing(setting: Setting) -> tuple[Hashable, ...]:
    base = declared(setting["base"])
    keys = base.sharing(setting["base"])
    features = setting["prior"], setting["words"], setting["capacity"], base.reads_raw
    return features, repr((base.bank, keys[:2])), *keys[2:]


def _cost(setting: Setting, schema: Schema) -> Cost:
    base = declared(setting["base"])
    layout = layout_of(schema, setting["words"], base.reads_raw)
    cost = base.cost_on(setting["base"], layout.schema.weighing(schema.weight))
    time = 10 * len(layout.schema.columns) + 8000 * len(schema.of_kind(TEXT))
    size = 8 * setting["capacity"] * layout.entry_size
    return cost._replace(shared=cost.shared + time, shared_bytes=cost.shared_bytes + size)


ENCODED = Learner(
    name="encoded",
    summary="Any learner, with the history of each category, key and word, and the parts of each date, as inputs.",
    bank="learners.encoded.bank:EncodedBank",
    cost=_cost,
    params=(
        Param("base", dict, {"learner": "adagrad"}, "The learner that sees these features."),
        Param("prior", float, 10.0, "A history is shrunk to the stream's as if by this many rows.", above=0),
        Param("words", int, 16, "How many inputs count a text's hashed words.", low=0, high=4096),
        Param("capacity", int, 2**18, "How many values have a history. The stalest make room.", low=64, high=2**26),
    ),
    sharing=_sharing,
    voter_family=lambda setting: f"encoded {declared(setting['base']).voter_family(setting['base'])}",
    reads_raw=True,
)
ENCODED_REGRESSOR = ENCODED.regressor()
