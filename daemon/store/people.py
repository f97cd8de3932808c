"""People, each encrypted with a key of their own."""

import os
from collections.abc import Iterator

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from doorward.daemon.store.database import Database
from doorward.policy.person import Person


def seal(key: bytes, data: bytes, owner: str) -> bytes:
    """Bound to its owner, so that it cannot be moved to another row."""
    nonce = os.urandom(12)
    return nonce + AESGCM(key).encrypt(nonce, data, owner.encode())


def unseal(key: bytes, sealed: bytes, owner: str) -> bytes:
    return AESGCM(key).decrypt(sealed[:12], sealed[12:], owner.encode())


class People:
    def __init__(self, database: Database, site_key: bytes) -> None:
        self._db, self._site_key = database, site_key

    def __iter__(self) -> Iterator[Person]:
        for person, key, record in self._db.execute("SELECT id, key, record FROM people"):
            yield Person.model_validate_json(unseal(unseal(self._site_key, key, person), record, person))

    def put(self, person: Person) -> None:
        row = self._db.execute("SELECT key FROM people WHERE id = ?", [person.id]).fetchone()
        key = unseal(self._site_key, row[0], person.id) if row else os.urandom(32)
        sealed = seal(self._site_key, key, person.id), seal(key, person.model_dump_json().encode(), person.id)
        self._db.execute("INSERT OR REPLACE INTO people VALUES (?, ?, ?)", [person.id, *sealed])

    def remove(self, person: str) -> None:
        self._db.execute("DELETE FROM people WHERE id = ?", [person])
