"""The published weights and the alignment. Templates compare only within one space."""

SPACE = "sface-2021dec-int8bq/five-point-112"
