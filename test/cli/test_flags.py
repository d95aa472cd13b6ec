"""The library names an option, and the command prints its flag."""

import logging

from rl_pointcloud_parser.cli._flags import FlagFormatter


def test_an_error_names_the_flag(rlpp, street_scans):
    said = rlpp("map", street_scans, "-o", "map", "--scan-rate", "0", fails=True)
    assert said == "rlpp: --scan-rate must be a positive number, not 0"


def test_a_warning_names_only_flags_that_the_command_has():
    record = logging.makeLogRecord({"msg": "give `up` z, a `frame` column, or `rlpp view`"})
    said = FlagFormatter({"--up"}).format(record)
    assert said == "rlpp: give --up z, a `frame` column, or `rlpp view`"
