"""Read Parquet files."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from glmcore.errors import listing
from glmcore.reading.options import ReadJob
from glmcore.reading.size_limits import check_shape, check_unpacked
from glmcore.reading.standardise import tidy_typed

# Arrow cannot make these from text that is stored once for each value.
_WITHOUT_VIEWS = {"string_view": pa.large_string(), "binary_view": pa.large_binary()}


def read_parquet(content: bytes, job: ReadJob) -> pd.DataFrame:
    from pyarrow.parquet import ParquetFile

    file = ParquetFile(pa.BufferReader(content))
    metadata, schema = file.metadata, file.schema_arrow
    groups = [metadata.row_group(place) for place in range(metadata.num_row_groups)]
    check_shape(sum(group.num_rows for group in groups), len(schema), job)
    check_unpacked(sum(group.total_byte_size for group in groups), content, job)
    check_unpacked(metadata.num_rows * len(schema), content, job)
    flat = [field for field in schema if not pa.types.is_nested(field.type)]
    if nested := [field.name for field in schema if pa.types.is_nested(field.type)]:
        job.notes.append(f"Skipped columns that hold lists or records: {listing(nested)}.")

    # Text is first read as it is stored, each value once, to learn what its repeats will take.
    names = [field.name for field in flat]
    table = ParquetFile(pa.BufferReader(content), read_dictionary=names).read(names)
    coded = (chunk for column in table.columns if pa.types.is_dictionary(column.type) for chunk in column.chunks)
    size = sum(pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices)).as_py() or 0 for chunk in coded)
    check_unpacked(size, content, job)
    plain = [field.with_type(_WITHOUT_VIEWS.get(str(field.type), field.type)) for field in flat]
    frame = table.cast(pa.schema(plain, schema.metadata)).to_pandas()
    for name, column in zip(names, table.columns, strict=True):
        if pa.types.is_integer(column.type) and column.null_count and name in frame:  # floats would lose digits
            frame[name] = pd.arrays.ArrowExtensionArray(column)
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return tidy_typed(frame.reset_index(named) if named else frame, job)
