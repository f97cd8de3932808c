"""Print each decision. Usage: python subscribe.py CREDENTIALS"""

import sys

from doorward.doors import Decision, Subscriber

with Subscriber(sys.argv[1]) as events:
    for event in events:
        if isinstance(event, Decision):
            print(event.outcome, event.name or "a stranger", flush=True)
