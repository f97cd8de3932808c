"""Change the match threshold, with an admin's key. Usage: python set_threshold.py CREDENTIALS 0.6"""

import sys

from doorward.doors import Client
from doorward.doors.requests.policy import SetThresholds, ShowPolicy

with Client(sys.argv[1]) as door:
    policy = door.call(ShowPolicy())
    change = door.call(SetThresholds(expected_version=policy.version, match_threshold=float(sys.argv[2])))
print(f"policy {change.policy.version}: match_threshold is {change.policy.match_threshold}")
