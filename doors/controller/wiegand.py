"""Card numbers as the bits that readers send: the number, between an even and an odd parity bit."""

from doorward.errors import DoorwardError

LENGTHS = (26, 34, 37)


def encode(card: str, bits: int) -> bytes:
    """Padded with zeros to whole bytes, as OSDP carries it."""
    width = bits - 2
    if not card.isdecimal() or int(card) >> width:
        raise DoorwardError(f"the person's card number does not fit the {bits}-bit format")
    digits = f"{int(card):0{width}b}"
    half = (width + 1) // 2  # in the 37-bit format, both parities cover the middle bit
    even, odd = digits[:half].count("1") % 2, 1 - digits[-half:].count("1") % 2
    return (int(f"{even}{digits}{odd}", 2) << -bits % 8).to_bytes((bits + 7) // 8)


def decode(data: bytes, bits: int) -> str | None:
    """None if it is damaged. Other lengths than the known ones are taken whole, as one number."""
    if not 0 < bits <= min(8 * len(data), 192):
        return None
    value = int.from_bytes(data) >> (8 * len(data) - bits)
    if bits not in LENGTHS:
        return str(value)
    card = str(value >> 1 & (1 << bits - 2) - 1)
    return card if int.from_bytes(encode(card, bits)) >> -bits % 8 == value else None
