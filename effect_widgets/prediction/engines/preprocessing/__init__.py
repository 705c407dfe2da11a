"""The column-wise steps of a pipeline, applied once to the table and afterwards only to each grid."""
