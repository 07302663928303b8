"""Arrow columns of any type as plain values, or as text that loses nothing."""

import pyarrow as pa
import pyarrow.compute as pc


def decoded(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One array of the column's values, with categories spelled out."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if column.type == pa.bool8():
        column = column.cast(pa.int8()).cast(pa.bool_())
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def cannot_hold(name: str, what: object, format: str) -> ValueError:
    """The error for a column that would change on its way into `format`."""
    return ValueError(f"Column {name!r} holds {what}, which {format} cannot. Write Parquet.")


def as_text(name: str, column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Each cell as text from which its value can be had back. A missing cell stays null."""
    column = decoded(column)
    dtype = column.type
    if dtype == pa.uuid():
        return pa.array([cell and str(cell) for cell in column.to_pylist()], pa.string())
    if pa.types.is_duration(dtype) or hasattr(dtype, "freq") or hasattr(dtype, "closed"):
        # Arrow would write the bare numbers behind a duration, a period or an interval.
        cells = column.to_pandas()
        return pa.array(cells.map(str).astype(object).where(cells.notna(), None), pa.string())
    try:
        texts = column.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid) as error:
        what = dtype if pa.types.is_nested(dtype) else f"{dtype} that is not text"
        raise cannot_hold(name, what, "this format") from error
    if pa.types.is_temporal(dtype) and pc.any(pc.starts_with(texts, "<")).as_py():
        raise cannot_hold(name, "a date outside the calendar", "this format")
    if getattr(dtype, "tz", None):
        # Old offsets from UTC have seconds, which the text would drop.
        utc = column.cast(pa.timestamp(dtype.unit, "UTC"))
        odd = pc.not_equal(pc.second(pc.local_timestamp(column)), pc.second(utc))
        if pc.any(odd).as_py():
            return pc.if_else(odd, utc.cast(pa.string()), texts)
    return texts
